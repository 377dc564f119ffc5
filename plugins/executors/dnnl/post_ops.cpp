#include "post_ops.h"

#include <limits>
#include <utility>

#include "parts.h"

namespace graft::onednn {
namespace {

using Algorithm = dnnl::algorithm;
using Steps = std::vector<PostOps::Step>;

constexpr float infinity = std::numeric_limits<float>::infinity();

std::optional<float> scalar_of(Value value) {
  if (!is_f32_constant(value) || value.constant().count() != 1) return std::nullopt;
  return value.constant().item<float>();
}

Steps clip_steps(Node node) {
  const auto low = node.input(1) ? scalar_of(node.input(1)) : -infinity;
  const auto high = node.input(2) ? scalar_of(node.input(2)) : infinity;
  if (!low || !high || !(*low <= *high)) return {};
  return {{Algorithm::eltwise_clip, *low, *high}};
}

// Empty unless the node is a function of its first input alone that oneDNN has.
Steps eltwise_steps(Node node) {
  if (node.is("Relu")) return {{Algorithm::eltwise_relu}};
  if (node.is("LeakyRelu")) return {{Algorithm::eltwise_relu, node.real("alpha")}};
  if (node.is("Elu")) return {{Algorithm::eltwise_elu, node.real("alpha")}};
  if (node.is("Swish")) return {{Algorithm::eltwise_swish, node.real("alpha")}};
  if (node.is("Sigmoid")) return {{Algorithm::eltwise_logistic}};
  if (node.is("Tanh")) return {{Algorithm::eltwise_tanh}};
  if (node.is("Abs")) return {{Algorithm::eltwise_abs}};
  if (node.is("HardSwish")) return {{Algorithm::eltwise_hardswish}};
  if (node.is("Clip")) return clip_steps(node);
  if (node.is("HardSigmoid"))
    return {{Algorithm::eltwise_linear, node.real("alpha"), node.real("beta")},
            {Algorithm::eltwise_clip, 0, 1}};
  if (node.is("Gelu"))
    return {{node.text("approximate") == "tanh" ? Algorithm::eltwise_gelu_tanh
                                                : Algorithm::eltwise_gelu_erf}};
  return {};
}

std::optional<Algorithm> binary_algorithm(Node node, Value flowing) {
  if (node.is("Add")) return Algorithm::binary_add;
  if (node.is("Mul")) return Algorithm::binary_mul;
  if (node.is("Sub") && node.input(0) == flowing) return Algorithm::binary_sub;
  return std::nullopt;
}

Value other_input(Node node, Value flowing) { return node.input(node.input(0) == flowing ? 1 : 0); }

// alpha * x + beta needs no second tensor.
PostOps::Step linear_step(Algorithm binary, float scalar) {
  if (binary == Algorithm::binary_mul) return {Algorithm::eltwise_linear, scalar, 0};
  return {Algorithm::eltwise_linear, 1, binary == Algorithm::binary_add ? scalar : -scalar};
}

// One number, or one for each channel. oneDNN 2.6 accepts post-ops that broadcast in other ways,
// but misreads some.
bool is_per_channel(const Desc& desc) {
  const Sizes shape = shape_of(desc);
  return product(shape) == shape[1];
}

// On blocked images, the fast code wants a number for each channel to be blocked as well. It
// misreads a lone channel that is.
void add_binary(Plan& plan, Algorithm algorithm, const Buffer& from, Buffer operand,
                const Buffer& to) {
  const Sizes shape = shape_of(operand.desc);
  const std::string_view layout = layout_of(to.desc);
  if (is_blocked(layout) && shape[1] > 1 && product(shape.slice(2)) == 1)
    operand = plan.reordered(operand, describe(shape, layout));
  plan.add(implement(dnnl::binary::desc(algorithm, from.desc, operand.desc, to.desc)),
           {{DNNL_ARG_SRC_0, from}, {DNNL_ARG_SRC_1, operand}, {DNNL_ARG_DST, to}});
}

}  // namespace

bool PostOps::accepts(Node node, Value flowing) {
  if (!node.fault().empty() || !is_f32(flowing) ||
      !same_shape(flowing.type(), node.output().type()))
    return false;
  if (!binary_algorithm(node, flowing))
    return node.input(0) == flowing && !eltwise_steps(node).empty();
  const Value other = other_input(node, flowing);
  return (node.input(0) == flowing) != (node.input(1) == flowing) && is_f32(other);
}

void PostOps::append(const Group& group, Node node, Value flowing) {
  const auto binary = binary_algorithm(node, flowing);
  if (!binary) {
    std::ranges::copy(eltwise_steps(node), std::back_inserter(steps_));
    return;
  }
  const Value other = other_input(node, flowing);
  const auto scalar = scalar_of(other);
  steps_.push_back(scalar && count(Algorithm::eltwise_linear) == 0
                       ? linear_step(*binary, *scalar)
                       : Step{.algorithm = *binary, .operand = group.operand(other)});
}

void PostOps::append_rest(const Group& group) {
  Value flowing = group.first().output();
  for (const Node node : group.rest()) append(group, node, std::exchange(flowing, node.output()));
}

void PostOps::append_linear(float factor, float shift) {
  steps_.push_back({Algorithm::eltwise_linear, factor, shift});
}

void PostOps::append_add(const Operand& operand) {
  steps_.push_back({.algorithm = Algorithm::binary_add, .operand = operand});
}

std::optional<PostOps::Fusion> PostOps::fuse(const Plan& plan, const Buffer& output,
                                             const View& view,
                                             std::vector<std::optional<size_t>> in_use) const {
  const size_t rank = output.desc.dims().size();
  for (const Step& step : steps_)
    if (step.operand) in_use.push_back(step.operand->buffer(plan, rank).input);

  Fusion fusion;
  for (const Step& step : steps_) {
    const int index = fusion.post_ops.len();
    if (!step.operand) {
      // oneDNN 2.6 would run both with the parameters of the first.
      if (count(step.algorithm) > 1) return std::nullopt;
      fusion.post_ops.append_eltwise(1, step.algorithm, step.alpha, step.beta);
      continue;
    }
    const Buffer operand = step.operand->buffer(plan, rank);
    // A residual is cheapest as a sum into its own memory.
    if (index == 0 && step.algorithm == Algorithm::binary_add && operand.desc == output.desc &&
        operand.input && std::ranges::count(in_use, operand.input) == 1) {
      fusion.post_ops.append_sum();
      fusion.summand = operand;
      continue;
    }
    const std::optional<Desc> seen = view(operand.desc);
    if (!seen || (operand.desc != output.desc && !is_per_channel(*seen))) return std::nullopt;
    fusion.post_ops.append_binary(step.algorithm, *seen);
    fusion.arguments[DNNL_ARG_ATTR_MULTIPLE_POST_OP(index) | DNNL_ARG_SRC_1] =
        operand.seen_as(*seen);
  }
  return fusion;
}

void PostOps::run(Plan& plan, Buffer from, const Buffer& to) const {
  for (const Step& step : steps_) {
    if (step.operand) {
      add_binary(plan, step.algorithm, from, step.operand->buffer(plan, to.desc.dims().size()), to);
    } else {
      plan.add(
          implement(dnnl::eltwise_forward::desc(dnnl::prop_kind::forward_inference, step.algorithm,
                                                from.desc, step.alpha, step.beta)),
          {{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}});
    }
    from = to;
  }
}

}  // namespace graft::onednn
