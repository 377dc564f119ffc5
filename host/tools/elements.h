// Single elements of any numeric type, for code that need not be fast.
#pragma once

#include <graft/tensor.h>

namespace graft::tools {

inline bool is_complex(DType dtype) { return dtype == DType::c64 || dtype == DType::c128; }

// A complex element counts as two numbers.
inline int64_t number_count(Tensor tensor) {
  return tensor.count() * (is_complex(tensor.dtype()) ? 2 : 1);
}

// Exact for every type: a long double holds any 64-bit integer.
long double read_number(Tensor tensor, int64_t index);

// `value` lies in [-1, 1] for a floating type, and is a small natural number for any other.
void write_small_number(Tensor tensor, int64_t index, double value);

// The element at `index` as text.
std::string element_text(Tensor tensor, int64_t index);

// With two significant digits.
std::string short_number(double number);

// The first entries of a map, in braces.
std::string map_text(Tensor map);

}  // namespace graft::tools
