#include "epilogue.h"

namespace graft::simd {
namespace {

// The other operand of a commutative node that reads `value` once; false otherwise.
Value partner(Node node, Opcode code, Value value) {
  if (operation_of(node)->code != code || node.input(0) == node.input(1)) return {};
  return node.input(node.input(0) == value ? 1 : 0);
}

}  // namespace

Epilogue::Extent Epilogue::extent_of(Value value, const Type& output, int64_t channel_axis) {
  const Type type = value.type();
  if (!type.has_rank() || !output.has_rank()) return Extent::other;
  if (type.count().is(1)) return Extent::scalar;
  if (static_cast<int64_t>(type.rank()) >= -channel_axis && type.count().is_static() &&
      same(type.count(), type.dim(channel_axis)) && same(type.count(), output.dim(channel_axis)))
    return Extent::channel;
  // A constant is never converted, so it lies like the output only when that is plain.
  return same_shape(type, output) && (!type.constant() || channel_axis == -1) ? Extent::whole
                                                                              : Extent::other;
}

bool Epilogue::accepts(Node anchor, size_t length, Node next, int64_t channel_axis) {
  const Type output = anchor.output().type();
  if (length >= Chain::longest || !operation_of(next) || !same_shape(output, next.output().type()))
    return false;
  const auto operands = operands_of(next);
  return std::none_of(operands.begin(), operands.end(), [&](Value value) {
    return extent_of(value, output, channel_axis) == Extent::other;
  });
}

void Epilogue::choose_layouts(const Group& group, std::span<const Node> nodes, int64_t channel_axis,
                              const Placement& output, NodeLayouts& layouts) {
  for (const Node node : nodes.subspan(1))
    for (const Value value : operands_of(node))
      if (extent_of(value, nodes[0].output().type(), channel_axis) == Extent::whole)
        group.place(value, output, layouts);
}

Epilogue::Epilogue(const Group& group, std::span<const Node> nodes, int64_t channel_axis,
                   std::vector<float> bias) {
  const Type output = nodes[0].output().type();
  Value sum = nodes[0].output();
  nodes = nodes.subspan(1);
  // Offers `step` the next node, if only that reads the sum.
  const auto absorb = [&](const auto& step) {
    if (nodes.empty() || sum.only_user() != nodes[0] || !step(nodes[0])) return false;
    sum = nodes[0].output();
    nodes = nodes.subspan(1);
    return true;
  };
  const auto add_bias_or_residual = [&](Node node) {
    const Value other = partner(node, Opcode::add, sum);
    const Extent extent = other ? extent_of(other, output, channel_axis) : Extent::other;
    if (extent == Extent::channel && other.constant()) {
      const auto values = other.constant().span<float>();
      bias.resize(values.size());
      std::transform(values.begin(), values.end(), bias.begin(), bias.begin(), std::plus());
      return true;
    }
    if (extent != Extent::whole || residual_) return false;
    residual_ = group.operand(other);
    return true;
  };
  const auto activation = [&](Node node) {
    const Operation operation = *operation_of(node);
    if (operation.code == Opcode::hard_swish) finish_.activation = Finish::Activation::hard_swish;
    if (operation.code == Opcode::clamp)
      finish_ = {
          .activation = Finish::Activation::clamp, .low = operation.alpha, .high = operation.beta};
    return finish_.activation != Finish::Activation::none;
  };
  const auto scalar_into = [&](Opcode code, float& field) {
    return [&, code](Node node) {
      const auto scalar = scalar_of(partner(node, code, sum));
      field = scalar.value_or(field);
      finish_.is_scaled |= scalar.has_value();
      return scalar.has_value();
    };
  };
  while (absorb(add_bias_or_residual)) {
  }
  absorb(activation);
  absorb(scalar_into(Opcode::multiply, finish_.scale));
  absorb(scalar_into(Opcode::add, finish_.shift));

  if (!bias.empty()) {
    bias_ = group.pool().allocate(static_cast<int64_t>(bias.size()) + line_floats);
    std::copy(bias.begin(), bias.end(), bias_.get());
    finish_.bias = bias_.get();
  }
  std::vector<Value> values{sum};
  chain_ = Chain(nodes, values);
  for (const Value value : std::span(values).subspan(1))
    externals_.push_back({group.operand(value), extent_of(value, output, channel_axis)});
}

void Epilogue::check(const Operands& call, int64_t count, int64_t columns) const {
  const auto check_count = [&](const Operand& operand, int64_t wanted) {
    require(product(operand.shape(call)) == wanted, "an operand has shape ", operand.shape(call),
            " where ", wanted, " elements are needed");
  };
  if (residual_) check_count(*residual_, count);
  for (const auto& [operand, extent] : externals_)
    if (extent != Extent::scalar) check_count(operand, extent == Extent::whole ? count : columns);
}

Finish Epilogue::finish(const Call& call) const {
  Finish finish = finish_;
  if (residual_) finish.residual = residual_->data(call);
  return finish;
}

void Epilogue::run_chain(const Call& call, float* data, int64_t stride, int64_t offset,
                         int64_t column, int64_t rows, int64_t columns) const {
  if (chain_.empty()) return;
  Chain::Externals operands;
  operands[0] = {data, stride, 1};
  for (size_t i = 0; i < externals_.size(); ++i) {
    const float* start = externals_[i].operand.data(call);
    switch (externals_[i].extent) {
      case Extent::scalar: operands[i + 1] = {start, 0, 0}; break;
      case Extent::channel: operands[i + 1] = {start + column, 0, 1}; break;
      default: operands[i + 1] = {start + offset, stride, 1};
    }
  }
  chain_.run(operands, data, stride, rows, columns);
}

}  // namespace graft::simd
