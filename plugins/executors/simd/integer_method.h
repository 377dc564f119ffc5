// The ways of computing ConvInteger. MatMulInteger is its case of a 1 x 1 filter on one line.
#pragma once

#include "image.h"
#include "integer_epilogue.h"

namespace graft::simd {

// The constant right operand. Its memory lasts only while compiling.
struct ByteFilter {
  explicit ByteFilter(Node node);

  // Both as signed bytes, whatever the tensor's type.
  int8_t at(int64_t output, int64_t input, int64_t tap) const {
    return static_cast<int8_t>(data[output * output_stride + input * input_stride + tap] ^ flip);
  }
  std::vector<int32_t> zero_points;

  const uint8_t* data;
  uint8_t flip;
  Sizes kernel{1};
  int64_t groups = 1, taps = 1;
  int64_t outputs, inputs;  // The inputs of one group.
  int64_t output_stride, input_stride;
  bool has_dense_rows = true;  // Whether a row of taps reads neighbouring bytes.
};

struct IntegerRun {
  const Call& call;
  const IntegerEpilogue& epilogue;
  const uint8_t* input;
  Grid grid;
};

// Holds the weights, packed its own way. Given a geometry, it asks for scratch and gives the work.
using IntegerMethod =
    std::function<std::function<void(const IntegerRun&)>(const Geometry&, const Preparation&)>;

IntegerMethod depthwise_integer_method(const ByteFilter& filter, WeightPool& pool);
IntegerMethod direct_integer_method(const ByteFilter& filter, bool flips_input, WeightPool& pool);

}  // namespace graft::simd
