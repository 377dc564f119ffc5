// A tensor that owns its memory.
#pragma once

#include <graft/tensor.h>

#include <memory>

namespace graft {

// Copies share the memory, which is aligned to 64 bytes.
class Array {
 public:
  Array() = default;
  // The contents are not cleared.
  Array(DType dtype, const Sizes& shape) : Array(describe_tensor(dtype, shape, nullptr)) {}
  // Copies the data, if there is any, and all that strings and sequences point to.
  explicit Array(const GraftTensor& source);
  // Adopts memory that `owner` keeps alive.
  Array(const GraftTensor& tensor, std::shared_ptr<void> owner)
      : tensor_(tensor), owner_(std::move(owner)) {}

  // Valid while this object is, and stays in place.
  Tensor view() const { return Tensor(&tensor_); }
  const std::shared_ptr<void>& owner() const { return owner_; }

 private:
  GraftTensor tensor_{};
  std::shared_ptr<void> owner_;
};

}  // namespace graft
