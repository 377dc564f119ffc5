// The ops of ai.onnx.ml. Each has its definition and its kernel side by side.
#pragma once

#include <graft/kernel.h>
#include <graft/op.h>

#include "common/convert.h"

namespace graft::ml {

struct Operator {
  Op definition;  // Named without the domain.
  Kernel (*compile)(Node);
};
using Operators = std::vector<Operator>;

void add_category_ops(Operators& ops);
void add_feature_ops(Operators& ops);
void add_linear_ops(Operators& ops);
void add_svm_ops(Operators& ops);
void add_tree_ops(Operators& ops);

// The place of a text attribute's value among `choices`.
template <class Choice>
Choice choice_of(const auto& node, const char* attribute,
                 std::initializer_list<std::string_view> choices) {
  const auto* found = std::find(choices.begin(), choices.end(), node.text(attribute));
  require(found != choices.end(), attribute, " is \"", node.text(attribute), "\", and none of ",
          choices);
  return static_cast<Choice>(found - choices.begin());
}

inline Type numbers_input(const Inference& op, size_t index = 0) {
  const Type x = op.input(index);
  const DType dtype = x.dtype();
  require(dtype == DType::f32 || dtype == DType::f64 || dtype == DType::i32 || dtype == DType::i64,
          "input ", index, " is ", dtype, ", not a 32- or 64-bit number");
  return x;
}

// Of a table [rows, features], or of one row [features].
inline Dim row_count(const Type& x) {
  if (!x.has_rank()) return Dim::unknown();
  require(x.rank() == 1 || x.rank() == 2, "an input has shape ", x.shape(),
          ", not [rows,features] or [features]");
  return x.rank() == 1 ? 1 : x.dim(0);
}
inline int64_t row_count(Tensor x) { return x.rank() == 1 ? 1 : x.dim(0); }

// An input as rows of `Real`s. Only one of another type is copied.
template <class Real>
class Rows {
 public:
  explicit Rows(Tensor x) : count_(product_before_last(x)), width_(x.rank() ? x.dim(-1) : 1) {
    if (x.dtype() != dtype_of<Real>) {
      converted_.resize(x.count());
      Converter(x.dtype(), dtype_of<Real>)(x.data(), 1, converted_.data(), x.count());
    }
    data_ = x.dtype() == dtype_of<Real> ? x.data<Real>() : converted_.data();
  }
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;

  int64_t count() const { return count_; }
  int64_t width() const { return width_; }
  std::span<const Real> operator[](int64_t row) const {
    return {data_ + row * width_, static_cast<size_t>(width_)};
  }

 private:
  static int64_t product_before_last(Tensor x) {
    int64_t count = 1;
    for (size_t axis = 0; axis + 1 < x.rank(); ++axis) count *= x.dims()[axis];
    return count;
  }

  int64_t count_;
  int64_t width_;
  std::vector<Real> converted_;
  const Real* data_;
};

// Calls `body(double{})` for float64, and `body(float{})` for every other type.
template <class Body>
auto with_real_type(DType dtype, const Body& body) {
  return dtype == DType::f64 ? body(double{}) : body(float{});
}

// Calls `task(item, worker)` for each of `count` items: on several threads, if their `cost` in
// simple operations makes that pay.
template <class Task>
void for_each_item(const Call& call, int64_t count, size_t cost, const Task& task) {
  constexpr double least_shared = 30'000;
  const auto run = [&](int64_t begin, int64_t end, size_t worker) {
    for (int64_t item = begin; item < end; ++item) task(item, worker);
  };
  if (static_cast<double>(count) * static_cast<double>(cost) < least_shared)
    return run(0, count, 0);
  call.parallel_for(count, run);
}

}  // namespace graft::ml
