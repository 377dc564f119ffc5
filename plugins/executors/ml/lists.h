// The lists that configure an op. Most may come in any of several attributes, as keys_strings,
// keys_int64s or keys_tensor.
#pragma once

#include <graft/op.h>

#include <memory>
#include <unordered_map>

#include "common/strided.h"

namespace graft::ml {

// Graft has no tensor attributes: they are the node's inputs from 1 on, and this one names them.
inline constexpr const char* tensor_attributes = "tensor_attributes";

using Names = std::initializer_list<const char*>;

// A view of the one attribute among `names` that a node has. With none, it is empty and has no
// type.
class List {
 public:
  List(Node node, Names names);
  // Here a tensor has no contents.
  List(const Inference& op, Names names);

  DType dtype() const { return DType{tensor_.dtype}; }
  int64_t size() const { return tensor_.count; }
  const GraftTensor& tensor() const { return tensor_; }

  // As a list of doubles or of int64.
  std::vector<double> reals() const;
  std::vector<int64_t> integers() const;

 private:
  GraftTensor tensor_;
};

// A copy of a list for a kernel to keep, which its own copies share.
class Items {
 public:
  explicit Items(const List& list);

  Tensor tensor() const { return Tensor(&storage_->tensor); }
  int64_t size() const { return tensor().count(); }

  // to[place] = this[index], for a tensor of the same type.
  void copy(int64_t index, Tensor to, int64_t place) const {
    const size_t bytes = size_of(to.dtype());
    copy_bytes(to.data() + place * bytes, tensor().data() + index * bytes, bytes);
  }

 private:
  struct Storage {
    GraftTensor tensor;
    std::vector<std::byte> elements;
    std::vector<std::string> texts;
  };

  std::shared_ptr<Storage> storage_ = std::make_shared<Storage>();
};

// Finds elements in a list. Of equal items the last counts, and NaN equals NaN.
class Index {
 public:
  static constexpr int64_t absent = -1;

  explicit Index(const List& list);

  int64_t size() const { return items_.size(); }
  // The place of x[i], where x has the list's type.
  int64_t find(Tensor x, int64_t i) const;

 private:
  Items items_;
  std::unordered_map<std::string_view, int64_t> texts_;
  std::unordered_map<int64_t, int64_t> numbers_;
};

inline std::string_view text_at(Tensor strings, int64_t i) {
  const GraftString& text = strings.data<GraftString>()[i];
  return {text.data, text.size};
}

}  // namespace graft::ml
