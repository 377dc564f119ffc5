#include "algebra.h"

#include <cmath>

namespace graft {
namespace {

// No activation is spelled with a deeper tree. The limit keeps long chains from costing more.
constexpr int max_depth = 6;

// Adds the factors of a Mul, or of a Div by a scalar; false for any other node.
bool gather_factors(Node node, Product& product, int depth) {
  const auto add_factor = [&](Value factor) {
    const bool is_private = factor.use_count() == 1 && depth < max_depth;
    if (!is_private || !gather_factors(factor.producer(), product, depth + 1))
      product.factors.push_back(factor);
  };
  if ((!node.is("Mul") && !node.is("Div")) || !node.fault().empty()) return false;
  if (const auto operand = scalar_operand(node)) {
    product.coefficient *= node.is("Mul") ? operand->scalar : 1 / operand->scalar;
    add_factor(operand->other);
    return true;
  }
  if (node.is("Div")) return false;
  for (const Value input : node.inputs()) add_factor(input);
  return true;
}

std::optional<Cubic> multiply(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

std::optional<Cubic> cubic_of(Value value, Value x, int depth) {
  if (value == x) return Cubic{0, 1};
  if (const auto scalar = scalar_beside(value, x)) return Cubic{*scalar};
  const Node node = value.producer();
  if (!node || node.input_count() != 2 || !node.has_trait(GRAFT_TRAIT_ELEMENTWISE) ||
      !node.fault().empty() || depth == max_depth)
    return std::nullopt;

  auto a = cubic_of(node.input(0), x, depth + 1);
  const auto b = a ? cubic_of(node.input(1), x, depth + 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (node.is("Mul")) return multiply(*a, *b);
  if (node.is("Div") && *b == Cubic{b->front()}) return multiply(*a, {1 / b->front()});
  if (node.is("Pow") && *a == Cubic{0, 1} && *b == Cubic{2}) return Cubic{0, 0, 1};
  if (node.is("Pow") && *a == Cubic{0, 1} && *b == Cubic{3}) return Cubic{0, 0, 0, 1};
  if (!node.is("Add")) return std::nullopt;
  std::transform(a->begin(), a->end(), b->begin(), a->begin(), std::plus());
  return a;
}

}  // namespace

bool is_near(double a, double b) {
  return std::abs(a - b) <= 1e-5 * std::min(std::abs(a), std::abs(b));
}

Affine affine_of(Value value) {
  Affine affine{value};
  for (int depth = 0; depth < max_depth && affine.base.use_count() == 1; ++depth) {
    const Node node = affine.base.producer();
    const auto operand = node && node.fault().empty() ? scalar_operand(node) : std::nullopt;
    if (!operand) break;
    if (node.is("Add"))
      affine.shift += affine.scale * operand->scalar;
    else if (node.is("Mul"))
      affine.scale *= operand->scalar;
    else if (node.is("Div"))
      affine.scale /= operand->scalar;
    else
      break;
    affine.base = operand->other;
  }
  return affine;
}

Product product_of(Node mul_or_div) {
  Product product;
  gather_factors(mul_or_div, product, 0);
  return product;
}

bool is_cubic(Value value, Value x, const Cubic& wanted) {
  const auto cubic = cubic_of(value, x, 0);
  return cubic && std::equal(cubic->begin(), cubic->end(), wanted.begin(), is_near);
}

}  // namespace graft
