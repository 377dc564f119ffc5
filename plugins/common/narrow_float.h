// The float types of 16 bits and fewer, to and from double.
#pragma once

#include <graft/dtype.h>

namespace graft {

// Cast's attributes. Floats of 16 bits always round to the nearest and overflow to infinity.
struct Rounding {
  enum class Mode : uint8_t { up, down, nearest };
  bool saturate = true;
  Mode mode = Mode::up;  // Only for float8_e8m0; the others round ties to even.
};

double decode_narrow_float(DType dtype, uint16_t bits);
uint16_t encode_narrow_float(DType dtype, double value, Rounding rounding = {});

}  // namespace graft
