// The inner loops for quantised tensors, with the same promises as those of routines.h.
#pragma once

#include <array>
#include <utility>

#include "vector/routines.h"

namespace graft::simd {

// A real number is (level - zero_point) * scale. A level is a byte ^ flip, which makes it unsigned.
struct Grid {
  float scale = 1;
  int32_t zero_point = 0;
  uint8_t flip = 0;
};

void quantize(const float* input, int64_t count, const Grid& grid, uint8_t* output);
void dequantize(const uint8_t* input, int64_t count, const Grid& grid, float* output);
void flip_bytes(const uint8_t* input, int64_t count, uint8_t flip, uint8_t* output);
// The least and the greatest of zero and the elements that are not NaN.
std::pair<float, float> range_of(const float* input, int64_t count);

// ---- Matrix products ----

inline constexpr int64_t quad = 4;  // The bytes that one lane multiplies at once.
inline constexpr int64_t widest_byte_panel = 64;
int64_t byte_panel_vectors();

// Columns of the right operand as [depth / quad][width][quad]; `width` is a whole number of
// vectors.
struct BytePanel {
  const int8_t* data;
  int64_t column;
  int64_t width;
  const int32_t* totals;       // Of each column.
  const int32_t* zero_points;  // Likewise.
};

struct ByteBlock {
  const uint8_t* const* rows;  // Of the left operand, as levels.
  int64_t row_count;
  std::span<const int64_t> offsets;  // Where each stretch of a row starts.
  int64_t length;                    // Of a stretch, in whole quads.
  int32_t zero_point;
  const int32_t* row_totals;  // Less the zero points. Null if the right operand's are all zero.
  bool gives_floats;          // Otherwise int32.
};
// Writes row_count x width exact sums, densely.
void multiply_bytes(const ByteBlock& block, const BytePanel& panel, void* sums);

// ---- Depthwise convolutions ----

// Word i gets the levels of each row's byte i.
void interleave_bytes(const std::array<const uint8_t*, quad>& rows, int64_t count, uint8_t flip,
                      int32_t* words);

inline constexpr int64_t depthwise_pixels = 7;  // It divides the widths of most networks' images.

struct DepthwiseStrip {
  const int32_t* words;              // A vector may be read beyond the last.
  std::span<const int64_t> offsets;  // Of each term's words, for the first pixel.
  const int32_t* weights;            // A row of the channels' totals, and one for each term.
  int64_t width;                     // Of these rows, in whole vectors.
  int64_t pixels, step;
  int32_t zero_point;
  bool gives_floats;
};
// Writes a row of `width` sums for each pixel, and more up to a multiple of depthwise_pixels.
void multiply_depthwise(const DepthwiseStrip& strip, void* sums);

// ---- From sums to results ----

struct Sums {
  const float* data;
  int64_t stride, rows, columns;
  Rows scales;  // One row of them.
};
// Both finish `sums * scales`; the second takes no residual. The output may lie on the sums.
void scale_sums(const Sums& sums, const Finish& finish, float* output, int64_t stride);
void requantize(const Sums& sums, const Finish& finish, const Grid& grid, uint8_t* output,
                int64_t stride);

}  // namespace graft::simd
