#pragma once

#include <graft/dtype.h>

namespace graft {

// Whether every value of `narrow` comes back unchanged from `wide`.
inline bool survives(DType narrow, DType wide) {
  if (size_of(wide) <= size_of(narrow)) return false;
  const bool is_whole = is_integer(narrow) || narrow == DType::boolean;
  if (is_integer(wide)) return is_whole && (is_unsigned(narrow) || !is_unsigned(wide));
  // A cast to an 8-bit float saturates, and the 16-bit ones hold few integers.
  const bool is_wide_float = wide == DType::f32 || wide == DType::f64;
  return is_wide_float && (is_whole || (is_float(narrow) && size_of(narrow) > 1));
}

}  // namespace graft
