#include "common/opsets.h"
#include "common/patterns.h"

namespace graft {
namespace {

// Each of these gives the x of its pattern, or a false value.

// Mul(x, x) or Pow(x, 2)
Value base_of_square(Value value) {
  const Node mul = value.producer("Mul");
  if (mul && mul.input(0) == mul.input(1)) return mul.input(0);
  const auto power = scalar_operand(value.producer("Pow"));
  return power && power->scalar == 2 ? power->other : Value();
}

// Sqrt(x)
Value radicand(Value value) {
  const Node sqrt = value.producer("Sqrt");
  return sqrt ? sqrt.input(0) : Value();
}

// Reciprocal(Sqrt(x)), Div(1, Sqrt(x)) or Pow(x, -1/2)
Value inverse_radicand(Value value) {
  if (const Node reciprocal = value.producer("Reciprocal")) return radicand(reciprocal.input(0));
  const Node div = value.producer("Div");
  if (div && scalar_beside(div.input(0), div.input(1)) == 1.0) return radicand(div.input(1));
  const auto power = scalar_operand(value.producer("Pow"));
  return power && power->scalar == -0.5 ? power->other : Value();
}

// x - mean(x), over the axes from `axis` on
Value before_centring(Value value, size_t axis) {
  const Node sub = value.producer("Sub");
  const Node mean = sub ? sub.input(1).producer() : Node();
  return first_averaged_axis(mean) == axis && mean.input(0) == sub.input(0) ? sub.input(0)
                                                                            : Value();
}

// With d = x - mean(x):  d / sqrt(mean(d^2) + e)  =>  LayerNormalization(x, ones)
// With any other d:      d / sqrt(mean(d^2) + e)  =>  RMSNormalization(d, ones)
bool fuse_quotient(Rewriter& rewriter, Node root, Value d, Value under_root) {
  const auto epsilon = scalar_operand(under_root.producer("Add"));
  if (!epsilon || d.dtype() != DType::f32 || !d.type().has_rank()) return false;
  const Node mean = epsilon->other.producer();
  const auto axis = first_averaged_axis(mean);
  if (!axis || base_of_square(mean.input(0)) != d) return false;
  const Shape normalized = d.type().shape().slice(*axis);
  if (normalized.empty() || !is_static(normalized)) return false;

  const Value x = before_centring(d, *axis);
  const char* norm = x ? "LayerNormalization" : "RMSNormalization";
  if (!can_write(root.graph(), norm)) return false;

  const Value ones = rewriter.constant(DType::f32, sizes_of(normalized));
  std::fill_n(ones.constant().data<float>(), ones.constant().count(), 1.0F);
  const Attributes attributes{{"axis", -std::ssize(normalized)},
                              {"epsilon", static_cast<float>(epsilon->scalar)}};
  Rewriter::replace(root, rewriter.add(norm, {x ? x : d, ones}, attributes));
  return true;
}

bool fuse_division(Rewriter& rewriter, Node div) {
  return fuse_quotient(rewriter, div, div.input(0), radicand(div.input(1)));
}

bool fuse_multiplication(Rewriter& rewriter, Node mul) {
  return fuse_quotient(rewriter, mul, mul.input(0), inverse_radicand(mul.input(1))) ||
         fuse_quotient(rewriter, mul, mul.input(1), inverse_radicand(mul.input(0)));
}

// The constant in the shape of the norm's scale; false unless it has that shape, after any ones.
Value as_parameter(const Builder& builder, Value value, Node norm) {
  const Tensor tensor = value.constant();
  const Tensor scale = norm.input(1).constant();
  const Type x = norm.input(0).type();
  if (!tensor || !scale || !x.has_rank() || tensor.dtype() != scale.dtype()) return {};
  if (tensor.rank() < scale.rank() || tensor.rank() > x.rank() || tensor.count() != scale.count() ||
      tensor.shape().slice(tensor.rank() - scale.rank()) != scale.shape())
    return {};
  if (tensor.rank() == scale.rank()) return value;
  return builder.constant(tensor.dtype(), scale.shape(), tensor.data());
}

bool is_all_ones(Tensor tensor) {
  if (!tensor || tensor.dtype() != DType::f32) return false;
  const auto items = tensor.span<const float>();
  return std::count(items.begin(), items.end(), 1.0F) == tensor.count();
}

// Norm(x, ones) * scale                =>  Norm(x, scale)
// LayerNormalization(x, scale) + bias  =>  LayerNormalization(x, scale, bias)
bool absorb_parameter(Rewriter& rewriter, Node norm) {
  const Node user = norm.output().only_user();
  if (!user || !user.fault().empty() || norm.output_count() != 1 || norm.input(2)) return false;
  const bool scales = user.is("Mul") && is_all_ones(norm.input(1).constant());
  const bool shifts = user.is("Add") && norm.is("LayerNormalization");
  if (!scales && !shifts) return false;
  const Value operand = user.input(user.input(0) == norm.output() ? 1 : 0);
  const Value parameter = as_parameter(rewriter, operand, norm);
  if (!parameter) return false;

  std::vector<Value> inputs{norm.input(0)};
  if (shifts) inputs.push_back(norm.input(1));
  inputs.push_back(parameter);
  Rewriter::replace(user, rewriter.add(std::string(norm.op()), inputs, norm.attributes()));
  return true;
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(graft::rule_pass(
      "fuse-norms", "Finds LayerNormalization and RMSNormalization spelled with ReduceMean",
      {{"Div", graft::fuse_division},
       {"Mul", graft::fuse_multiplication},
       {"LayerNormalization", graft::absorb_parameter},
       {"RMSNormalization", graft::absorb_parameter}})));
}
