// What one kernel runs: a node or, in a Fused one, a node and its post-ops.
#pragma once

#include <graft/executor.h>

#include "common/window.h"
#include "plan.h"

namespace graft::onednn {

// Where a kernel finds a value: among the call's inputs, or in its own copy of a constant.
class Operand {
 public:
  Operand(size_t input, std::string_view layout) : input_(input), layout_(layout) {}
  Operand(Tensor constant, const Sizes& shape);

  // With ones before its shape, up to `rank`.
  Buffer buffer(const Plan& plan, size_t rank = 0) const;

 private:
  size_t input_ = 0;
  std::string layout_;
  std::shared_ptr<Weights> constant_;
};

class Group {
 public:
  explicit Group(Node node);

  const std::vector<Node>& nodes() const { return nodes_; }
  Node first() const { return nodes_.front(); }
  std::span<const Node> rest() const { return std::span(nodes_).subspan(1); }
  std::string output_layout() const { return std::string(outer_.output().layout()); }

  // These take a value that the nodes read from outside.
  Operand operand(Value value) const;
  Placement placement(Value value) const;
  void place(Value value, const Placement& placement, NodeLayouts& layouts) const;

  // Gives the output this placement, and each input of the output's shape.
  void place_alike(const Placement& placement, NodeLayouts& layouts) const;

 private:
  // None for a constant within a Fused node.
  std::optional<size_t> input_of(Value value) const;

  Node outer_;
  std::vector<Node> nodes_;
};

// How the executor treats the ops of one kind. `blocked` is the layout that suits the processor.
struct Family {
  bool (*claims)(Node);
  Kernel (*compile)(const Group&);
  void (*choose_layouts)(const Group&, const std::string& blocked, NodeLayouts&) = nullptr;
  bool takes_post_ops = false;
};

extern const Family concat, conversion, convolution, elementwise, matrix_product, pool;

inline bool is_f32(Value value) { return value.dtype() == DType::f32 && value.type().has_rank(); }
inline bool is_f32_constant(Value value) {
  return value.constant() && is_f32(value) && value.layout().empty() &&
         value.constant().count() > 0;
}
inline bool is_image(Value value) {
  return is_f32(value) && value.type().rank() >= 3 && value.type().rank() <= 5;
}

// The same bytes, with axis i being the former axes[i].
Desc permuted(const Desc& desc, const Sizes& axes);

// How a window op wants its images: blocked, unless its own channels come last.
Placement image_placement(Node node, const std::string& blocked);

// Whether the window's attributes are small enough for oneDNN, which works in 32 bits.
bool has_modest_window(Node node);

// A window, in oneDNN's terms.
struct WindowDims {
  explicit WindowDims(const WindowAxes& axes);

  Dims kernel, strides, gaps, before, after;
};

}  // namespace graft::onednn
