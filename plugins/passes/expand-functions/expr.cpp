#include "expr.h"

#include "common/convert.h"
#include "common/reshapes.h"

namespace graft::functions {
namespace {

Expr first_expr(const Terms& terms) {
  for (const Term& term : terms)
    if (const auto* expr = std::get_if<Expr>(&term.content); expr && *expr) return *expr;
  fail("an input that is needed is missing");
}

template <class Wide>
Value scalar_like(Wide number, const Expr& like) {
  const Value scalar = like.builder().constant(like.dtype(), {});
  Converter(dtype_of<Wide>, like.dtype())(&number, 1, scalar.constant().data(), 1);
  return scalar;
}

Term as_list(const Term& term) {
  const auto* number = std::get_if<int64_t>(&term.content);
  return number ? Term(Sizes{*number}) : term;
}

}  // namespace

Expr as_expr(const Term& term, const Expr& like) {
  if (const auto* expr = std::get_if<Expr>(&term.content)) return *expr;
  if (const auto* sizes = std::get_if<Sizes>(&term.content))
    return like.beside(like.builder().list(*sizes));
  if (const auto* integer = std::get_if<int64_t>(&term.content))
    return like.beside(scalar_like(*integer, like));
  return like.beside(scalar_like(std::get<double>(term.content), like));
}

Exprs op_outputs(size_t count, std::string name, const Terms& operands, Attributes attributes) {
  const Expr first = first_expr(operands);
  NodeSpec spec{std::move(name), {}, std::move(attributes), count};
  for (const Term& operand : operands) spec.inputs.push_back(as_expr(operand, first));
  while (!spec.inputs.back()) spec.inputs.pop_back();
  const Node node = first.builder().add(spec);
  require(node.fault().empty(), "in its ", spec.op, ", ", node.fault());
  Exprs outputs;
  for (const Value output : node.outputs()) outputs.push_back(first.beside(output));
  return outputs;
}

Expr op(std::string name, const Terms& operands, Attributes attributes) {
  return op_outputs(1, std::move(name), operands, std::move(attributes)).front();
}

Expr plus(const Expr& a, const Expr& b) {
  if (a && b) return a + b;
  return a ? a : b;
}

Expr concat(Exprs parts, int64_t axis) {
  std::erase(parts, Expr());
  if (parts.size() == 1) return parts.front();
  return op("Concat", {parts.begin(), parts.end()}, {{"axis", axis}});
}

Expr cast(const Expr& x, DType dtype) {
  return !x || x.dtype() == dtype ? x : op("Cast", {x}, {{"to", dtype}});
}

Expr where(const Expr& condition, const Term& yes, const Term& no) {
  const Expr like = first_expr({yes, no});
  return op("Where", {condition, as_expr(yes, like), as_expr(no, like)});
}

Expr dim(const Expr& x, int64_t axis) {
  // Layers that read a size in the same place can share what they compute from it.
  if (const Value size = read_dim(x.builder(), x.type().dim(axis))) return x.beside(size);
  return op("Shape", {x}, {{"start", axis}, {"end", axis == -1 ? GRAFT_MAX_RANK : axis + 1}});
}

Expr list(const Terms& items) {
  Terms lists;
  for (const Term& item : items) lists.push_back(as_list(item));
  return op("Concat", lists, {{"axis", 0}});
}

Expr iota(const Expr& count) { return op("Range", {0, reshape(count, Sizes{}), 1}); }

Expr filled(const Expr& shape, const Term& number, const Expr& like) {
  return op("ConstantOfShape", {shape, as_expr(number, like)});
}

Expr slice(const Expr& x, int64_t axis, const Term& start, const Term& end) {
  return op("Slice", {x, as_list(start), as_list(end), Sizes{axis}});
}

Exprs split(const Expr& x, int64_t axis, int64_t parts) {
  return op_outputs(parts, "Split", {x}, {{"axis", axis}, {"num_outputs", parts}});
}

}  // namespace graft::functions
