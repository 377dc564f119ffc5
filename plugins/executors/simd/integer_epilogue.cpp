#include "integer_epilogue.h"

namespace graft::simd {
namespace {

using Nodes = std::span<const Node>;

// From the end.
int64_t channel_axis_of(Node product) {
  return product.is("ConvInteger") ? 1 - static_cast<int64_t>(product.output().type().rank()) : -1;
}

int64_t channels_of(Node product) {
  return product.input(1).type().dim(product.is("ConvInteger") ? 0 : 1).value();
}

// Of an operand that Epilogue accepts: whether it is the same for every row.
bool suits_any_row(Value operand, Node product) {
  return operand.type().count().is(1) || operand.type().count().is(channels_of(product));
}

// False unless the third node scales the sums.
Value scale_of(Nodes group) {
  if (group.size() < 3 || !group[2].is("Mul") || group[1].output().only_user() != group[2])
    return {};
  const Value scale = group[2].input(group[2].input(0) == group[1].output() ? 1 : 0);
  return suits_any_row(scale, group[0]) ? scale : Value();
}

// The node that gives the scaled sums, and the element-wise ones after it.
Nodes float_nodes(Nodes group) {
  if (group.back().is("QuantizeLinear")) group = group.first(group.size() - 1);
  return group.subspan(scale_of(group) ? 2 : 1);
}

}  // namespace

bool IntegerEpilogue::extends(const std::vector<Node>& group, Node next) {
  if (group.size() == 1)
    return next.is("Cast") && next.input(0) == group[0].output() && is_f32(next.output());
  if (group.back().is("QuantizeLinear")) return false;
  if (!quantizes_result(group, next))
    return Epilogue::accepts(group[1], group.size(), next, channel_axis_of(group[0]));
  // The floats then exist only block by block, so no operand can lie like them.
  return std::ranges::all_of(Nodes(group).subspan(2), [&](Node node) {
    return std::ranges::all_of(operands_of(node), [&](Value operand) {
      return comes_from(group, operand) || suits_any_row(operand, group[0]);
    });
  });
}

void IntegerEpilogue::choose_layouts(const Group& group, NodeLayouts& layouts) {
  if (group.nodes().size() > 1)
    Epilogue::choose_layouts(group, float_nodes(group.nodes()), channel_axis_of(group.first()),
                             layouts.outputs[0], layouts);
}

IntegerEpilogue::IntegerEpilogue(const Group& group) : channels_(channels_of(group.first())) {
  const Nodes nodes = group.nodes();
  if (nodes.size() == 1) return;
  if (const Value scale = scale_of(nodes)) {
    scale_ = group.operand(scale);
    scale_step_ = is_single(scale) ? 0 : 1;
  }
  epilogue_.emplace(group, float_nodes(nodes), channel_axis_of(nodes[0]), std::vector<float>());
  if (nodes.back().is("QuantizeLinear")) result_.emplace(group, nodes.back());
}

void IntegerEpilogue::check(const Operands& call, int64_t columns) const {
  if (epilogue_) epilogue_->check(call, call.output().count(), columns);
}

void IntegerEpilogue::run(const Call& call, const Block& block) const {
  const auto [data, stride, row, rows, column, columns] = block;
  const int64_t offset = row * channels_ + column;
  if (!epilogue_)
    return copy_rows(data, stride, rows, columns, call.output().data<float>() + offset, channels_);

  static constexpr float one = 1;
  Sums sums{data, stride, rows, columns, {&one, 0, 0}};
  if (scale_) sums.scales = {scale_->data(call) + column * scale_step_, 0, scale_step_};
  Finish finish = epilogue_->finish(call).at(offset, column);
  if (!result_ || epilogue_->has_chain() || finish.residual) {
    float* floats = result_ ? data : call.output().data<float>() + offset;
    const int64_t float_stride = result_ ? stride : channels_;
    scale_sums(sums, finish, floats, float_stride);
    epilogue_->run_chain(call, floats, float_stride, offset, column, rows, columns);
    if (!result_) return;
    sums.scales = {&one, 0, 0};
    finish = {};
  }
  requantize(sums, finish, (*result_)(call), call.output().data<uint8_t>() + offset, channels_);
}

}  // namespace graft::simd
