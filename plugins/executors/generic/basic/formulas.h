// Arithmetic on the wide types. Integers wrap around, and NaN spreads.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

namespace graft::generic::basic {

// Signed overflow is undefined in C++.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

inline constexpr auto add = []<class T>(T a, T b) -> T { return Wrapping<T>(a) + Wrapping<T>(b); };
inline constexpr auto subtract = []<class T>(T a, T b) -> T {
  return Wrapping<T>(a) - Wrapping<T>(b);
};
inline constexpr auto multiply = []<class T>(T a, T b) -> T {
  return Wrapping<T>(a) * Wrapping<T>(b);
};
inline constexpr auto negate = []<class T>(T x) -> T { return -Wrapping<T>(x); };

inline constexpr auto absolute = []<class T>(T x) -> T {
  if constexpr (std::is_floating_point_v<T>) {
    return std::abs(x);
  } else {
    return x > 0 ? x : negate(x);
  }
};

inline constexpr auto minimum = []<class T>(T a, T b) { return a < b || std::isnan(a) ? a : b; };
inline constexpr auto maximum = []<class T>(T a, T b) { return a > b || std::isnan(a) ? a : b; };

}  // namespace graft::generic::basic
