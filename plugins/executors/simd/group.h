// What one kernel runs: a node, or the body of a Fused one.
#pragma once

#include <graft/executor.h>

#include "weights.h"

namespace graft::simd {

inline const std::string channels_last = "channels-last";

// Where a kernel finds a float32 operand: among the call's inputs, or in its copy of a constant.
class Operand {
 public:
  Operand() = default;
  explicit Operand(size_t input) : input_(input) {}
  Operand(Floats copy, const Sizes& shape) : copy_(std::move(copy)), shape_(shape) {}

  const float* data(const Operands& call) const {
    return copy_ ? copy_.get() : call.input(input_).data<float>();
  }
  Sizes shape(const Operands& call) const { return copy_ ? shape_ : call.input(input_).shape(); }
  // None for a constant.
  std::optional<size_t> input() const { return copy_ ? std::nullopt : std::optional(input_); }

 private:
  size_t input_ = 0;
  Floats copy_;
  Sizes shape_;
};

class Group {
 public:
  Group(Node node, WeightPool& pool);

  Node outer() const { return outer_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  Node first() const { return nodes_.front(); }
  WeightPool& pool() const { return pool_; }

  // These take a value that the nodes read from outside.
  Operand operand(Value value) const;
  Placement placement(Value value) const;
  void place(Value value, const Placement& placement, NodeLayouts& layouts) const;

 private:
  std::vector<size_t> inputs_of(Value value) const;

  Node outer_;
  std::vector<Node> nodes_;
  WeightPool& pool_;
};

// How the executor treats the ops of one kind, and groups that start with them.
struct Family {
  bool (*claims)(Node);
  Kernel (*compile)(const Group&);
  void (*choose_layouts)(const Group&, NodeLayouts&) = nullptr;
  bool (*extends)(const std::vector<Node>& group, Node next) = nullptr;
};

extern const Family attention, box_copy, computed_conv, conv, conv_transpose, elementwise,
    layout_conversion, matmul, normalization, pool, recurrent, reduction, resize, softmax, pieces,
    transposition, wide;
extern const Family dynamic_quantization, integer_product, narrow_matmul, quantization;

inline bool is_f32(Value value) { return value && value.dtype() == DType::f32; }
inline bool is_f32_constant(Value value) {
  return is_f32(value) && value.constant() && value.constant().count() > 0;
}
// A weight where it lies, which may be unaligned in the model's file. Only the vector routines and
// memcpy may read it.
inline const float* weights_in_place(Tensor constant) {
  return reinterpret_cast<const float*>(constant.data());
}
inline std::optional<float> scalar_of(Value value) {
  if (!is_f32_constant(value) || value.constant().count() != 1) return std::nullopt;
  return value.constant().item<float>();
}

// Shares [0, count) among the threads if `cost`, in multiply-adds, pays for waking them.
template <class Task>
void share(const Call& call, int64_t count, int64_t cost, const Task& task) {
  if (cost < (int64_t{1} << 19)) return task(int64_t{0}, count, size_t{0});
  call.parallel_for(count, task);
}
// Moving an element through memory takes about as long as this many multiply-adds.
inline constexpr int64_t element_cost = 16;

}  // namespace graft::simd
