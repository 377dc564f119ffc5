// Building nodes by writing formulas: `x * op("Sigmoid", {x * alpha})` adds three.
#pragma once

#include <graft/builder.h>

#include <variant>

namespace graft::functions {

// A value, and the graph that takes the nodes made from it. False for an omitted one.
class Expr : public Value {
 public:
  Expr() = default;
  Expr(Graph home, Value value) : Value(value), home_(home) {}

  Builder builder() const { return Builder(home_); }
  Expr beside(Value value) const { return {home_, value}; }

 private:
  Graph home_;
};

// What a formula may pass to an op. A number becomes a scalar of the element type of the op's first
// Expr; Sizes become a list of int64.
struct Term {
  Term(const Expr& expr) : content(expr) {}
  Term(const Sizes& list) : content(list) {}
  Term(std::integral auto number) : content(static_cast<int64_t>(number)) {}
  Term(std::floating_point auto number) : content(static_cast<double>(number)) {}

  std::variant<Expr, Sizes, int64_t, double> content;
};

using Exprs = std::vector<Expr>;
using Terms = std::vector<Term>;

// Adds a node, and fails if it has a fault. At least one operand must be an Expr.
Expr op(std::string name, const Terms& operands, Attributes attributes = {});
Exprs op_outputs(size_t count, std::string name, const Terms& operands, Attributes attributes = {});

// The term as a value beside `like`; a number takes its element type.
Expr as_expr(const Term& term, const Expr& like);

inline Expr operator+(const Term& a, const Term& b) { return op("Add", {a, b}); }
inline Expr operator-(const Term& a, const Term& b) { return op("Sub", {a, b}); }
inline Expr operator*(const Term& a, const Term& b) { return op("Mul", {a, b}); }
inline Expr operator/(const Term& a, const Term& b) { return op("Div", {a, b}); }
inline Expr operator<(const Term& a, const Term& b) { return op("Less", {a, b}); }
inline Expr operator>(const Term& a, const Term& b) { return op("Greater", {a, b}); }
inline Expr operator-(const Expr& x) { return op("Neg", {x}); }
inline Expr equal(const Term& a, const Term& b) { return op("Equal", {a, b}); }
inline Expr matmul(const Expr& a, const Expr& b) { return op("MatMul", {a, b}); }

// These two skip an omitted operand, and give the other.
Expr plus(const Expr& a, const Expr& b);
Expr concat(Exprs parts, int64_t axis);

// Adds nothing where `x` is omitted or already has the type.
Expr cast(const Expr& x, DType dtype);
// In float32, unless it is float64. A formula of narrow floats is rounded once, at its end.
inline Expr widened(const Expr& x) {
  return x && x.dtype() == DType::f64 ? x : cast(x, DType::f32);
}
// A number takes the type of the other choice.
Expr where(const Expr& condition, const Term& yes, const Term& no);

// The size of an axis, as an int64 list of one.
Expr dim(const Expr& x, int64_t axis);
inline Expr dims_from(const Expr& x, int64_t axis) { return op("Shape", {x}, {{"start", axis}}); }
// The int64 list that joins lists and numbers: `list({dim(x, 0), 4})`.
Expr list(const Terms& items);
// The int64 list 0, 1, ... up to a `count` of one element.
Expr iota(const Expr& count);

// A tensor that holds `number` everywhere, in the element type of `like`.
Expr filled(const Expr& shape, const Term& number, const Expr& like);

inline Expr reshape(const Expr& x, const Term& shape) { return op("Reshape", {x, shape}); }
// To the `list` of these sizes, in which 0 is a size like any other.
inline Expr reshape_to(const Expr& x, const Terms& sizes) {
  return op("Reshape", {x, list(sizes)}, {{"allowzero", 1}});
}
inline Expr squeeze(const Expr& x, const Sizes& axes) { return op("Squeeze", {x, axes}); }
inline Expr unsqueeze(const Expr& x, const Sizes& axes) { return op("Unsqueeze", {x, axes}); }
inline Expr transpose(const Expr& x, const Sizes& perm) {
  return op("Transpose", {x}, {{"perm", perm}});
}
inline Expr gather(const Expr& x, const Term& indices, int64_t axis = 0) {
  return op("Gather", {x, indices}, {{"axis", axis}});
}
// The bounds are numbers, or lists of one.
inline constexpr int64_t to_end = INT64_MAX;
Expr slice(const Expr& x, int64_t axis, const Term& start, const Term& end = to_end);
// Into equal parts.
Exprs split(const Expr& x, int64_t axis, int64_t parts);

}  // namespace graft::functions
