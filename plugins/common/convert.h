// Conversions between numeric element types. Code written for the four wide types (float, double,
// int64 and uint64) serves all the others through them.
#pragma once

#include <graft/tensor.h>

#include "common/narrow_float.h"

namespace graft {

// The wide type that holds every value of a real or bool type.
DType wide_type(DType dtype);

// How many bits of its storage an element uses.
int bit_width(DType dtype);

// Calls `body(T{})` for the C++ type of a wide type.
template <class Body>
auto with_wide_type(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::f32: return body(float{});
    case DType::f64: return body(double{});
    case DType::i64: return body(int64_t{});
    case DType::u64: return body(uint64_t{});
    default: fail(dtype, " is no wide type");
  }
}

// Converts as Cast does, between places that do not overlap. A float that is beyond every 64-bit
// integer saturates, and NaN becomes zero; then the higher bits are dropped.
class Converter {
 public:
  Converter(DType from, DType to, Rounding rounding = {});

  // Reads every `step`th element, and writes `count` of them densely.
  void operator()(const void* from, int64_t step, void* to, int64_t count) const {
    loop_(from, step, to, count, settings_);
  }

  struct Settings {
    DType from;
    DType to;
    Rounding rounding;
  };
  using Loop = void (*)(const void* from, int64_t step, void* to, int64_t count, Settings);

 private:
  Settings settings_;
  Loop loop_;
};

// The first element of a numeric tensor, as a wide type.
template <class T>
T first_element(Tensor tensor) {
  require(tensor.count() > 0, "a tensor is empty where one element is needed");
  T value{};
  Converter(tensor.dtype(), dtype_of<T>)(tensor.data(), 1, &value, 1);
  return value;
}

}  // namespace graft
