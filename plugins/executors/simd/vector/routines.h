// The inner loops. Each is compiled for every instruction set, and runs with the machine's best.
// All but the last two work on float32. They need no alignment, and touch nothing else.
#pragma once

#include <graft/dtype.h>

#include <cstdint>
#include <limits>
#include <span>

namespace graft::simd {

struct Target {
  const char* name;
  int64_t lanes;
  bool has_spare_adders;  // And the registers to keep them busy beside the multipliers.
  int64_t tile_vectors;   // The width of the product's register tile.
};
// The best that the machine runs, and that the variable GRAFT_SIMD allows.
void choose_target();
Target current_target();

// What a kernel does to its sums before they leave the registers:
// activation(sum + bias[column] + residual) * scale + shift
struct Finish {
  enum class Activation : uint8_t { none, clamp, hard_swish };

  const float* bias = nullptr;      // Padded to whole vectors.
  const float* residual = nullptr;  // Laid out like the output.
  Activation activation = Activation::none;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  bool is_scaled = false;
  float scale = 1;
  float shift = 0;

  // For the part of the output that starts `offset` elements on, in `column`.
  Finish at(int64_t offset, int64_t column) const {
    Finish moved = *this;
    if (bias) moved.bias += column;
    if (residual) moved.residual += offset;
    return moved;
  }
};
void finish_rows(float* data, int64_t rows, int64_t columns, const Finish& finish);

// ---- Element-wise ----

// A truth is 1 or 0.
enum class Opcode : uint8_t {
  add,
  subtract,
  multiply,
  divide,
  min,
  max,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  equal,
  prelu,  // The last with two operands.
  copy,
  is_zero,
  is_nan,
  is_infinite,
  floor,
  ceil,
  round,
  sign,
  cube,
  sin,
  cos,
  atan,
  softsign,
  negate,
  abs,
  sqrt,
  reciprocal,
  exp,
  erf,
  tanh,
  sigmoid,
  gelu,
  gelu_tanh,
  hard_swish,
  log,
  softplus,
  mish,
  clamp,         // To [alpha, beta].
  threshold,     // Zero unless above alpha.
  selu,          // beta * elu(x), with scale alpha.
  celu,          // alpha * elu(x / alpha)
  leaky_relu,    // With slope alpha.
  hard_sigmoid,  // Of alpha * x + beta.
  swish,         // x * sigmoid(alpha * x)
};

struct Operation {
  Opcode code;
  float alpha = 0;
  float beta = 0;
};

// Rows of an operand. `step`, from one column to the next, is 0 or 1 for apply_operation.
struct Rows {
  const float* data;
  int64_t stride;
  int64_t step;
};
void apply_operation(const Operation& operation, const Rows& a, const Rows& b, float* output,
                     int64_t output_stride, int64_t rows, int64_t columns);
void select_rows(const Rows& condition, const Rows& yes, const Rows& no, float* output,
                 int64_t output_stride, int64_t rows, int64_t columns);
// As Cast does. Bools and float16 have vector loops both ways, and uint8 into floats.
void convert_to_floats(DType dtype, const void* input, int64_t count, float* output);
void convert_from_floats(const float* input, int64_t count, DType dtype, void* output);

// ---- Windows over channels-last images ----

struct WindowRow {
  const float* const* rows;  // The input rows that the window covers.
  int64_t row_count;
  int64_t input_width, output_width, channels;
  int64_t kernel, stride, dilation, pad;  // Along the row.
  float* output;
  int64_t group = 1;  // The channels that a convolution mixes: a power of two, up to a vector.
};
// `weights` is [row][input of a group][tap][channels padded to whole vectors], from the first
// covered row on.
void depthwise_row(const WindowRow& window, const float* weights, const Finish& finish);
void max_pool_row(const WindowRow& window);
void sum_pool_row(const WindowRow& window, const float* scales);  // One for each output pixel.

// Winograd's F(tile x tile, 3 x 3), for a tile of 2 or 4. A transformed tile has (tile + 2)^2
// points of `channels` elements each, `point_stride` apart.
struct WinogradTile {
  int64_t tile;
  int64_t height, width, channels;  // Of the image.
  int64_t y, x;                     // The tile's corner, which may lie in the padding.
  int64_t point_stride;
};
// Both fetch the next tile along the row while they work.
void winograd_input(const WinogradTile& tile, const float* image, float* points);
// False if a sum is not finite: the transforms may have spread that to outputs it does not reach.
bool winograd_output(const WinogradTile& tile, const float* points, float* image,
                     const Finish& finish);
// From 3 x 3 taps of `count` elements each, `tap_stride` apart.
void winograd_weights(int64_t tile, const float* taps, int64_t tap_stride, int64_t count,
                      float* points, int64_t point_stride);

// The same along a line alone, with the matrices of ../toom_cook.h. A group has `width` elements at
// each of its places in the line, and at each point. Groups start four places apart.
struct WinogradLine {
  int64_t points, groups, width;
  int64_t point_stride;
};
void spread_line(const WinogradLine& line, const float* input, float* points);
bool gather_line(const WinogradLine& line, const float* points, float* output);  // As above.

// ---- Along rows ----

void softmax_rows(const float* input, float* output, int64_t rows, int64_t columns,
                  bool takes_log = false);

struct Normalization {
  bool centers;  // False for the root mean square alone.
  float epsilon;
  Rows scale, bias;
};
void normalize_rows(const float* input, float* output, int64_t rows, int64_t columns,
                    const Normalization& how);

// The mean of each column, and its sum of squared differences from that.
void column_moments(const float* input, int64_t rows, int64_t columns, float* means,
                    float* squares);

enum class Fold : uint8_t { sum, magnitudes, squares, max, min };  // The first three are sums.
// output[c] = scale * the fold of column c
void fold_columns(Fold fold, const float* input, int64_t stride, int64_t rows, int64_t columns,
                  float scale, float* output);
// output[r] = scale * the fold of row r
void fold_rows(Fold fold, const float* input, int64_t rows, int64_t columns, float scale,
               float* output);
// output = the sum of weights[i] * rows[i]
void mix_rows(const float* const* rows, const float* weights, int64_t count, int64_t columns,
              float* output);
// output[i] = the sum of weights[t][i] * input[sources[t][i]], without the terms of weight zero
void mix_elements(const float* input, const int32_t* sources, const float* weights, int64_t taps,
                  int64_t columns, float* output);
// output[r][c] = input[r][c] * factors[c] + terms[r][c]
void multiply_add_rows(const float* input, const float* factors, const Rows& terms, float* output,
                       int64_t output_stride, int64_t rows, int64_t columns);
void copy_rows(const float* input, int64_t input_stride, int64_t rows, int64_t columns,
               float* output, int64_t output_stride);
void gather_rows(const float* input, std::span<const int64_t> rows, int64_t columns, float* output);
// output[c][r] = input[r][c]
void transpose(const float* input, int64_t input_stride, int64_t rows, int64_t columns,
               float* output, int64_t output_stride);
// `gates` holds i, o, f and c before their activations.
void lstm_cell(const float* gates, int64_t size, float* cell, float* hidden);

// ---- Other types ----

// Of dense matrices of float64 or int32.
struct PlainProduct {
  DType dtype;
  const void *left, *right;
  void* output;
  int64_t rows, depth, columns;
};
void multiply_plain(const PlainProduct& product);
// For tanh, sin and cos.
void apply_to_doubles(Opcode code, const double* input, int64_t count, double* output);

}  // namespace graft::simd
