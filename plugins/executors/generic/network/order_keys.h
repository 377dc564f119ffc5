// Lets one sort serve all element types.
#pragma once

#include <graft/tensor.h>

#include <bit>
#include <cmath>

namespace graft::generic::network {

// For reals, bools and strings.
bool has_order(DType dtype);

// A number that compares as the element does. NaNs are equal, and above all else.
inline uint64_t order_key(uint64_t number) { return number; }
inline uint64_t order_key(int64_t number) {
  return static_cast<uint64_t>(number) ^ uint64_t { 1 } << 63;
}
inline uint64_t order_key(double number) {
  if (std::isnan(number)) return ~uint64_t{0};
  const auto bits = std::bit_cast<uint64_t>(number);
  return number < 0 ? ~bits : bits | uint64_t{1} << 63;  // Both zeros get one key.
}

// The same for each element, of any type that has an order.
std::vector<uint64_t> order_keys(Tensor tensor);

}  // namespace graft::generic::network
