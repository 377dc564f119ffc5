// The arithmetic of linear quantisation, x = (q - zero_point) * scale, that all its kernels share.
#pragma once

#include <algorithm>
#include <cmath>

#include "common/convert.h"

namespace graft {

inline bool is_byte(DType dtype) { return dtype == DType::u8 || dtype == DType::i8; }

// The numbers of an integer type of up to 16 bits.
struct Levels {
  explicit Levels(DType dtype)
      : low(is_unsigned(dtype) ? 0 : -(1 << (bit_width(dtype) - 1))),
        high(low + (1 << bit_width(dtype)) - 1) {}

  // Rounds ties to even, and saturates. NaN gives the lowest level.
  double nearest(double quotient, double zero_point) const {
    return std::min<double>(high, std::max<double>(low, std::rint(quotient) + zero_point));
  }

  int32_t low, high;
};

// DynamicQuantizeLinear's choice for a range that includes zero.
struct DynamicRange {
  DynamicRange(float least, float most)
      : scale(least == most ? 1 : (most - least) / 255),
        zero_point(static_cast<uint8_t>(Levels(DType::u8).nearest(-least / scale, 0))) {}

  float scale;
  uint8_t zero_point;
};

// A tensor's elements in a wide type. An omitted zero point gives one zero.
template <class T>
std::vector<T> widened_elements(Tensor tensor) {
  if (!tensor) return {T{}};
  std::vector<T> items(tensor.count());
  Converter(tensor.dtype(), dtype_of<T>)(tensor.data(), 1, items.data(), tensor.count());
  return items;
}

}  // namespace graft
