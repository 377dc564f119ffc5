// The inner loops of matrix products. What routines.h says holds for them too.
#pragma once

#include "vector/routines.h"

namespace graft::simd {

// Columns of the right operand, stored row after row; `width` is a whole number of vectors.
struct Panel {
  const float* data;
  int64_t column;
  int64_t width;
};

// `length` elements of a left row, from `offset` on, meet the right operand's rows from `depth` on.
// A convolution has one for each tap, or each row of taps.
struct Stretch {
  int64_t offset;
  int64_t depth;
  int64_t length;
};

// Of a product's passes over the right operand's rows, so that a panel stays in cache.
inline constexpr int64_t longest_pass = 1056;

// For balanced weights; see ../balance.h. A left row starts with `count` triples, each a pair and
// a single. The stretches hold the rest.
struct Pairs {
  int64_t count;
  int64_t depth;  // The right operand's row for element 0.
  // output = (sum + row_terms[r] + column_terms[n]) * row_factors[r] * column_factors[n]
  const float *row_terms, *row_factors;
  const float *column_terms, *column_factors;  // With no pairs, the terms do not count.
};
constexpr int64_t pairs_in(int64_t length) { return length / 3; }

struct ProductBlock {
  const float* const* rows;  // Of the left operand.
  int64_t row_count;
  std::span<const Stretch> stretches;
  std::span<const Panel> panels;
  float* output;  // Column 0 of the first row.
  int64_t output_stride;
  int64_t columns;  // Of the whole output; the last panel may be wider.
  bool accumulates = false;
  const Finish* finish = nullptr;
  const float* next = nullptr;  // Weights to fetch during the last panel.
  const Pairs* pairs = nullptr;
};
void multiply_block(const ProductBlock& block);

// output[r * row_step + c * column_step] = left row r . right row c, for a few of the latter.
struct DotBlock {
  const float* const* rows;
  int64_t row_count;
  std::span<const Stretch> stretches;
  const float* right;
  int64_t right_stride, columns;
  float* output;
  int64_t row_step, column_step;
  bool accumulates = false;
};
void multiply_dots(const DotBlock& block);
// output = the sum of weights[r] * row r of the matrix
void weigh_rows(const float* weights, const float* matrix, int64_t stride, int64_t rows,
                int64_t columns, float* output);

// Turns rows of scores into exp(score * scale + mask - the row's largest), and gives each row's
// sum. A row has room for whole vectors. The mask may have no data.
struct Scores {
  float* data;
  int64_t stride, rows, columns;
  float scale;
  const float* mask;
  int64_t mask_stride, mask_step;
};
void exponentiate(const Scores& scores, float* sums);

// Both add magnitudes to `sums`: one for each column, or a vector of parts for each row.
void sum_column_sizes(const Panel& panel, int64_t depth, float* sums);
void add_row_sizes(const Panel& panel, int64_t depth, const float* column_scales, float* sums);
struct ColumnSums {
  float* terms;
  float *squares, *negligible;  // These are added to.
};
void scale_weights(float* weights, int64_t width, int64_t depth, const float* row_scales,
                   const float* column_scales, const ColumnSums& sums);

// Gathers what the left rows bring to the right operand's `length` rows from `depth` on.
struct LeftScaling {
  std::span<const float* const> rows;
  std::span<const Stretch> stretches;
  int64_t depth, length;
  const float* factors;  // By row of the right operand.
  bool pairs;            // Then the stretches cover those rows, and each left row is scaled too.
  float* output;         // With room for whole vectors.
  int64_t stride;
  float *row_terms, *row_factors;
};
// False if some row is too large, too small or not finite, so that it cannot be paired.
bool scale_left_rows(const LeftScaling& job);

}  // namespace graft::simd
