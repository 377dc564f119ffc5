// Arithmetic on the wide types and int32. Integers wrap around, and NaN spreads.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

namespace graft::generic::basic {

// Signed overflow is undefined in C++.
template <class T>
using Wrapping = std::conditional_t<std::is_same_v<T, int32_t>, uint32_t,
                                    std::conditional_t<std::is_integral_v<T>, uint64_t, T>>;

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

// Two choices in a row need no branch, where one on `||` would.
inline constexpr auto minimum = []<class T>(T a, T b) {
  const T smaller = a < b ? a : b;
  return std::isnan(a) ? a : smaller;
};
inline constexpr auto maximum = []<class T>(T a, T b) {
  const T larger = a > b ? a : b;
  return std::isnan(a) ? a : larger;
};

}  // namespace graft::generic::basic
