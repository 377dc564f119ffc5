#include "group.h"

#include "common/axis_order.h"

namespace graft::onednn {
namespace {

Sizes with_rank(Sizes shape, size_t rank) {
  while (shape.size() < rank) shape.insert(0, 1);
  return shape;
}

}  // namespace

Operand::Operand(Tensor constant, const Sizes& shape)
    : constant_(std::make_shared<Weights>(constant, describe(with_rank(shape, 1)))) {}

Buffer Operand::buffer(const Plan& plan, size_t rank) const {
  if (constant_) {
    const Desc& desc = constant_->desc();
    return constant_->in_layout(desc).seen_as(describe(with_rank(shape_of(desc), rank)));
  }
  return {describe(with_rank(plan.preparation().input(input_).shape(), rank), layout_),
          [input = input_](const Call& call) { return call.input(input).data(); }, input_};
}

Group::Group(Node node)
    : outer_(node), nodes_(node.is("Fused") ? node.subgraph(0).nodes() : std::vector{node}) {}

std::optional<size_t> Group::input_of(Value value) const {
  if (outer_.is("Fused")) return value.is_argument() ? std::optional(value.index()) : std::nullopt;
  const std::vector<Value> inputs = outer_.inputs();
  return std::ranges::find(inputs, value) - inputs.begin();
}

Operand Group::operand(Value value) const {
  const auto input = input_of(value);
  if (input) return {*input, placement(value).layout};
  return {value.constant(), value.constant().shape()};
}

Placement Group::placement(Value value) const {
  const auto input = input_of(value);
  return (input ? outer_.input(*input) : value).placement();
}

void Group::place(Value value, const Placement& placement, NodeLayouts& layouts) const {
  if (const auto input = input_of(value)) layouts.inputs[*input] = placement;
}

void Group::place_alike(const Placement& placement, NodeLayouts& layouts) const {
  layouts.outputs[0] = placement;
  for (size_t i = 0; i < outer_.input_count(); ++i)
    if (outer_.input(i) && same_shape(outer_.input(i).type(), outer_.output().type()))
      layouts.inputs[i] = placement;
}

Desc permuted(const Desc& desc, const Sizes& axes) {
  std::vector<int> places(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) places[axes[i]] = static_cast<int>(i);
  return desc.permute_axes(places);
}

Placement image_placement(Node node, const std::string& blocked) {
  const AxisOrder order(node);
  if (order.channels_last()) return {};
  return {order.image_format(node.input(0).type().rank()), blocked};
}

bool has_modest_window(Node node) {
  constexpr int64_t largest = 1024;
  for (const char* name : {"kernel_shape", "strides", "dilations", "pads", "output_padding"})
    for (const int64_t item : node.ints(name))
      if (item < 0 || item > largest) return false;
  return node.ints("output_shape").empty();
}

WindowDims::WindowDims(const WindowAxes& axes) {
  for (const WindowAxis& axis : axes) {
    kernel.push_back(axis.kernel);
    strides.push_back(axis.stride);
    gaps.push_back(axis.dilation - 1);
    before.push_back(axis.pad_begin);
    after.push_back(axis.pad_end);
  }
}

}  // namespace graft::onednn
