// Dimensions: sizes, or expressions over named sizes. One shape rule serves both.
#pragma once

#include <graft/error.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace graft {

// Has no ==, so that a rule must say which it means: `same`, `differ` or `is`.
class Dim {
 public:
  constexpr Dim() = default;
  // The few numbers that would read as handles are far beyond any size; they become unknown.
  constexpr Dim(int64_t number) : raw_(is_handle(number) ? GRAFT_DIM_UNKNOWN : number) {}

  static constexpr Dim unknown() { return from_raw(GRAFT_DIM_UNKNOWN); }
  static Dim symbol(const std::string& name) {
    return from_raw(detail::host->dim_symbol(name.c_str()));
  }
  static constexpr Dim from_raw(GraftDim raw) {
    Dim dim;
    dim.raw_ = raw;
    return dim;
  }

  constexpr GraftDim raw() const { return raw_; }
  constexpr bool is_static() const { return !is_handle(raw_); }
  constexpr bool is_unknown() const { return raw_ == GRAFT_DIM_UNKNOWN; }
  constexpr bool is(int64_t number) const { return raw_ == number; }
  int64_t value() const {
    require(is_static(), "a dimension that must be fixed is not");
    return raw_;
  }

  // Inclusive bounds; a symbol is at least zero.
  std::pair<int64_t, int64_t> range() const {
    std::pair bounds{raw_, raw_};
    if (!is_static()) detail::host->dim_range(raw_, &bounds.first, &bounds.second);
    return bounds;
  }

 private:
  static constexpr bool is_handle(int64_t raw) { return raw >> 32 == GRAFT_DIM_TAG; }

  GraftDim raw_ = 0;
};

inline std::string to_string(Dim dim) {
  return dim.is_static() ? std::to_string(dim.raw()) : detail::host->dim_text(dim.raw());
}

namespace detail {

inline Dim apply(GraftDimOp op, Dim a, Dim b) {
  return Dim::from_raw(host->dim_apply(op, a.raw(), b.raw()));
}
inline bool both_static(Dim a, Dim b) { return a.is_static() && b.is_static(); }

}  // namespace detail

inline Dim operator+(Dim a, Dim b) {
  if (!detail::both_static(a, b)) return detail::apply(GRAFT_DIM_ADD, a, b);
  int64_t sum = 0;
  require(!__builtin_add_overflow(a.raw(), b.raw(), &sum), "a size overflows");
  return sum;
}

inline Dim operator*(Dim a, Dim b) {
  if (!detail::both_static(a, b)) return detail::apply(GRAFT_DIM_MULTIPLY, a, b);
  int64_t product = 0;
  require(!__builtin_mul_overflow(a.raw(), b.raw(), &product), "a size overflows");
  return product;
}

inline Dim operator-(Dim a) { return a * -1; }
inline Dim operator-(Dim a, Dim b) { return a + -b; }

inline Dim floor_div(Dim a, Dim b) {
  require(!b.is(0), "a size is divided by zero");
  if (!detail::both_static(a, b)) return detail::apply(GRAFT_DIM_FLOOR_DIVIDE, a, b);
  if (b.is(-1)) return -a;
  const bool rounds_up = a.raw() % b.raw() != 0 && (a.raw() < 0) != (b.raw() < 0);
  return a.raw() / b.raw() - (rounds_up ? 1 : 0);
}

// For a positive divisor.
inline Dim ceil_div(Dim a, Dim b) { return floor_div(a - 1, b) + 1; }

inline Dim min(Dim a, Dim b) {
  if (!detail::both_static(a, b)) return detail::apply(GRAFT_DIM_MIN, a, b);
  return std::min(a.raw(), b.raw());
}

inline Dim max(Dim a, Dim b) {
  if (!detail::both_static(a, b)) return detail::apply(GRAFT_DIM_MAX, a, b);
  return std::max(a.raw(), b.raw());
}

// Provably equal, and provably unequal. With symbols, both can be false.
constexpr bool same(Dim a, Dim b) { return a.raw() == b.raw() && !a.is_unknown(); }
constexpr bool differ(Dim a, Dim b) { return a.is_static() && b.is_static() && !same(a, b); }

// The more telling of two dimensions that the op needs equal; none if they differ.
inline std::optional<Dim> unify(Dim a, Dim b) {
  if (differ(a, b)) return std::nullopt;
  return b.is_static() || a.is_unknown() ? b : a;
}

// By NumPy's rule; none if they cannot broadcast.
inline std::optional<Dim> broadcast(Dim a, Dim b) {
  if (a.is(1) || same(a, b)) return b;
  if (b.is(1)) return a;
  if (a.is_static() || b.is_static()) return unify(a, b);
  return detail::apply(GRAFT_DIM_BROADCAST, a, b);
}

}  // namespace graft
