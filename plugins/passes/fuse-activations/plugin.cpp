#include <cmath>
#include <numbers>

#include "algebra.h"
#include "common/opsets.h"

namespace graft {
namespace {

// The h of Clip(x, 0, h).
std::optional<double> ceiling_of(Node clip) {
  if (!clip || scalar_beside(clip.input(1), clip.input(0)) != 0.0) return std::nullopt;
  const auto ceiling = scalar_beside(clip.input(2), clip.input(0));
  return ceiling > 0.0 ? ceiling : std::nullopt;
}

// Clip(a*x + b, 0, h) / h  =>  HardSigmoid(x) {alpha = a/h, beta = b/h}
Value hard_sigmoid(const Builder& builder, const Product& product) {
  const Node clip = private_producer(product.factors[0], "Clip");
  const auto ceiling = ceiling_of(clip);
  if (!ceiling || !is_near(product.coefficient * *ceiling, 1)) return {};
  const Affine line = affine_of(clip.input(0));
  const auto alpha = static_cast<float>(line.scale / *ceiling);
  const auto beta = static_cast<float>(line.shift / *ceiling);
  if (!std::isnormal(alpha) || !std::isfinite(beta)) return {};
  return builder.add("HardSigmoid", {line.base}, {{"alpha", alpha}, {"beta", beta}});
}

// The rest match x * gate, where the gate is an affine map of a function of x.

// x * Clip(x + 3, 0, 6) / 6                     =>  HardSwish(x)
// x * HardSigmoid(x) {alpha = 1/6, beta = 1/2}  =>  HardSwish(x)
Value hard_swish(const Builder& builder, Value x, const Affine& gate) {
  if (gate.shift != 0) return {};
  const Node clip = private_producer(gate.base, "Clip");
  const Node hard = private_producer(gate.base, "HardSigmoid");
  const auto ceiling = ceiling_of(clip);
  const bool clips = ceiling && is_near(gate.scale * *ceiling, 1) &&
                     is_cubic(clip.input(0), x, {*ceiling / 2, *ceiling / 6});
  const bool ramps = hard && hard.input(0) == x && is_near(gate.scale, 1) &&
                     is_near(hard.real("alpha"), 1.0 / 6) && is_near(hard.real("beta"), 0.5);
  if (!clips && !ramps) return {};
  if (can_write(builder.graph(), "HardSwish")) return builder.add("HardSwish", {x});
  if (ramps) return {};
  const Value ramp = builder.add("HardSigmoid", {x}, {{"alpha", 1.0F / 6}, {"beta", 0.5F}});
  return builder.add("Mul", {x, ramp});
}

// x * Sigmoid(a*x)  =>  Swish(x) {alpha = a}
Value swish(const Builder& builder, Value x, const Affine& gate) {
  const Node sigmoid = private_producer(gate.base, "Sigmoid");
  if (!sigmoid || gate.shift != 0 || !is_near(gate.scale, 1)) return {};
  const Affine line = affine_of(sigmoid.input(0));
  if (line.base != x || line.shift != 0 || !can_write(builder.graph(), "Swish")) return {};
  if (line.scale == 1) return builder.add("Swish", {x});
  return builder.add("Swish", {x}, {{"alpha", static_cast<float>(line.scale)}});
}

// x/2 * (1 + Erf(x / sqrt(2)))                       =>  Gelu(x)
// x/2 * (1 + Tanh(sqrt(2/pi) * (x + 0.044715*x^3)))  =>  Gelu(x) {approximate = "tanh"}
Value gelu(const Builder& builder, Value x, const Affine& gate) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  if (!is_near(gate.scale, 0.5) || !is_near(gate.shift, 0.5) || !can_write(builder.graph(), "Gelu"))
    return {};
  const Node erf = private_producer(gate.base, "Erf");
  if (erf && is_cubic(erf.input(0), x, {0, 1 / sqrt2})) return builder.add("Gelu", {x});

  constexpr double slope = sqrt2 * inv_sqrtpi;
  const Node tanh = private_producer(gate.base, "Tanh");
  if (!tanh || !is_cubic(tanh.input(0), x, {0, slope, 0, slope * 0.044715})) return {};
  return builder.add("Gelu", {x}, {{"approximate", "tanh"}});
}

Value gated_activation(const Builder& builder, const Product& product) {
  for (const size_t side : {0, 1}) {
    Affine gate = affine_of(product.factors[1 - side]);
    gate.scale *= product.coefficient;
    gate.shift *= product.coefficient;
    for (const auto match : {hard_swish, swish, gelu})
      if (const Value fused = match(builder, product.factors[side], gate)) return fused;
  }
  return {};
}

// Only float32: the fused ops' constants have no more precision than that.
bool fuse(Rewriter& rewriter, Node node) {
  if (node.output().dtype() != DType::f32) return false;
  const Product product = product_of(node);
  Value fused;
  if (product.factors.size() == 1) fused = hard_sigmoid(rewriter, product);
  if (product.factors.size() == 2) fused = gated_activation(rewriter, product);
  if (fused) Rewriter::replace(node, fused);
  return static_cast<bool>(fused);
}

// Where(x > 0, x, x * slope)  =>  PRelu(x, slope)
bool fuse_prelu(Rewriter& rewriter, Node where) {
  const Value x = where.input(1);
  const Node test = where.input(0).producer("Greater");
  const Node scaled = where.input(2).producer("Mul");
  if (!test || !scaled || test.input(0) != x || scalar_beside(test.input(1), x) != 0.0)
    return false;
  if (x.dtype() != DType::f32 || !same_shape(x.type(), where.output().type())) return false;
  const size_t side = scaled.input(0) == x ? 0 : 1;
  if (scaled.input(side) != x) return false;
  Rewriter::replace(where, rewriter.add("PRelu", {x, scaled.input(1 - side)}));
  return true;
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(graft::rule_pass(
      "fuse-activations",
      "Finds HardSigmoid, HardSwish, Swish, Gelu and PRelu spelled as arithmetic",
      {{"Mul", graft::fuse}, {"Div", graft::fuse}, {"Where", graft::fuse_prelu}})));
}
