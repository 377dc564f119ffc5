// Reads float arithmetic as formulas, so that a pattern matches however its terms are associated.
#pragma once

#include <array>

#include "common/patterns.h"

namespace graft {

// Equal but for the rounding of a constant that was written with six digits.
bool is_near(double a, double b);

// scale * base + shift
struct Affine {
  Value base;
  double scale = 1;
  double shift = 0;
};

// coefficient * factors[0] * factors[1] * ...
struct Product {
  double coefficient = 1;
  std::vector<Value> factors;
};

// Both look through the producers of values that have a single use.
Affine affine_of(Value value);
Product product_of(Node mul_or_div);

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

// Whether `value` is this polynomial in `x`.
bool is_cubic(Value value, Value x, const Cubic& wanted);

}  // namespace graft
