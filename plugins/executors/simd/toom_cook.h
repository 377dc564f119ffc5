// The matrices of Winograd's F(4, Points - 3) along one axis: y = At [(G g) * (Bt x)].
#pragma once

#include <array>
#include <cstdint>

namespace graft::simd::toom_cook {

inline constexpr int64_t tile = 4;
inline constexpr int64_t most_points = 8;
// The last point is always infinity.
inline constexpr std::array<double, most_points - 1> finite_points{0, 1, -1, 2, -2, 0.5, -0.5};

constexpr double power(double base, int64_t exponent) {
  return exponent == 0 ? 1 : base * power(base, exponent - 1);
}

// Bt: the coefficients of the polynomial whose roots are the other finite points.
constexpr std::array<double, most_points> input_row(int64_t points, int64_t point) {
  std::array<double, most_points> row{1};
  for (int64_t other = 0; other < points - 1; ++other) {
    if (other == point) continue;
    for (int64_t i = points - 1; i >= 0; --i)
      row[i] = (i > 0 ? row[i - 1] : 0) - finite_points[other] * row[i];
  }
  return row;
}

// G
constexpr double weight_factor(int64_t points, int64_t point, int64_t tap) {
  if (point == points - 1) return tap == points - tile ? 1 : 0;
  double factor = power(finite_points[point], tap);
  for (int64_t other = 0; other < points - 1; ++other)
    if (other != point) factor /= finite_points[point] - finite_points[other];
  return factor;
}

// At
constexpr double output_factor(int64_t points, int64_t output, int64_t point) {
  if (point == points - 1) return output == tile - 1 ? 1 : 0;
  return power(finite_points[point], output);
}

}  // namespace graft::simd::toom_cook
