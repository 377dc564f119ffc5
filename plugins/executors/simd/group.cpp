#include "group.h"

namespace graft::simd {

Group::Group(Node node, WeightPool& pool)
    : outer_(node),
      nodes_(node.is("Fused") ? node.subgraph(0).nodes() : std::vector{node}),
      pool_(pool) {}

std::vector<size_t> Group::inputs_of(Value value) const {
  if (outer_.is("Fused"))
    return value.is_argument() ? std::vector{value.index()} : std::vector<size_t>();
  std::vector<size_t> inputs;
  for (size_t i = 0; i < outer_.input_count(); ++i)
    if (outer_.input(i) == value) inputs.push_back(i);
  return inputs;
}

Operand Group::operand(Value value) const {
  const Tensor constant = value.type().constant();
  if (!constant) return Operand(inputs_of(value).at(0));
  const Floats copy = pool_.allocate(constant.count());
  std::copy_n(constant.data(), constant.byte_size(), reinterpret_cast<std::byte*>(copy.get()));
  return {copy, constant.shape()};
}

Placement Group::placement(Value value) const {
  const auto inputs = inputs_of(value);
  return (inputs.empty() ? value : outer_.input(inputs[0])).placement();
}

void Group::place(Value value, const Placement& placement, NodeLayouts& layouts) const {
  for (const size_t input : inputs_of(value)) layouts.inputs[input] = placement;
}

}  // namespace graft::simd
