// Which ports of a Loop, a Scan or a While are which, for their rules and their kernels.
#pragma once

#include <graft/type.h>

namespace graft {

// inputs:  header..., carried..., sliced..., invariants...    The body's arguments match them.
// outputs: carried..., stacked...     The body's results match them from `first_result` on.
struct LoopPorts {
  size_t header;        // A Loop's trip count and condition.
  size_t first_result;  // A Loop's body gives its condition first.
  size_t carried;
  size_t sliced;
  int32_t body = 0;  // Among the subgraphs; a While's condition comes first.

  size_t first_sliced() const { return header + carried; }
  size_t first_invariant() const { return first_sliced() + sliced; }

  // `node` is a Node or an Inference.
  static LoopPorts of_loop(const auto& node) {
    return LoopPorts{2, 1, count(node, "num_carried"), 0}.checked(node);
  }
  static LoopPorts of_scan(const auto& node) {
    return LoopPorts{0, 0, count(node, "num_states"), count(node, "num_scan_inputs")}.checked(node);
  }
  static LoopPorts of_while(const auto& node) {
    return LoopPorts{0, 0, count(node, "num_carried"), 0, 1}.checked(node);
  }

 private:
  static size_t count(const auto& node, const char* attribute) {
    const int64_t number = node.integer(attribute);
    require(number >= 0 && static_cast<size_t>(number) <= node.input_count(), attribute, " is ",
            number, ", and there are ", node.input_count(), " inputs");
    return static_cast<size_t>(number);
  }

  LoopPorts checked(const auto& node) const {
    require(carried + sliced == 0 || first_invariant() <= node.input_count(), "it has ",
            node.input_count(), " inputs and needs at least ", first_invariant());
    require(carried <= node.output_count(), "it carries ", carried, " values and has only ",
            node.output_count(), " outputs");
    return *this;
  }
};

// The shape of a stacked output after no iteration, when only its static sizes are known.
inline Sizes empty_stack_shape(const Type& stacked) {
  Sizes shape{0};
  if (stacked.has_rank())
    for (const Dim dim : stacked.shape().slice(1))
      shape.push_back(dim.is_static() ? dim.value() : 0);
  return shape;
}

}  // namespace graft
