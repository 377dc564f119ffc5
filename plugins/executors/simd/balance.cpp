#include "balance.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

namespace graft::simd {
namespace {

constexpr float least_factor = 0x1p-120F;

// The largest power of two up to sqrt(2) times the mean. One that is not finite gets 1.
float factor_for(float sum, int64_t count) {
  if (sum == 0 || !std::isfinite(sum)) return sum == 0 ? 0 : 1;
  const float size = std::clamp(1.41F * (sum / static_cast<float>(count)), least_factor, 0x1p120F);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(size) & 0x7F800000U);
}

float inverse_of(float factor) { return factor == 0 ? 0 : 1 / factor; }

// Signs without a pattern keep the products within a row from adding up, as positive ones would.
bool flips(int64_t row) {
  const uint32_t mixed = static_cast<uint32_t>(row) * 0x9E3779B1U;
  return ((mixed ^ mixed >> 15) * 0x85EBCA6BU) >> 31 != 0;
}

}  // namespace

bool Balance::pays(int64_t depth, int64_t columns) {
  return depth * columns > 74 * depth + 21 * columns + 5300;
}

Balance::Balance(std::span<const Panel> panels, int64_t depth, int64_t columns, int64_t pass_length,
                 WeightPool& pool)
    : padded_depth_(round_up(depth, line_floats)),
      padded_columns_(round_up(columns, line_floats)),
      memory_(
          pool.allocate(padded_depth_ + (1 + divide_up(depth, pass_length)) * padded_columns_)) {
  float* const of_rows = memory_.get();
  float* const of_columns = of_rows + padded_depth_;
  const int64_t lanes = current_target().lanes;
  std::vector<float> row_inverses(depth), column_inverses(padded_columns_), partial(depth * lanes);
  for (const Panel& panel : panels) {
    sum_column_sizes(panel, depth, of_columns + panel.column);
    for (int64_t n = panel.column; n < panel.column + panel.width; ++n) {
      allows_pairs_ &= std::isfinite(of_columns[n]);
      column_inverses[n] = inverse_of(of_columns[n] = factor_for(of_columns[n], depth));
    }
    add_row_sizes(panel, depth, &column_inverses[panel.column], partial.data());
  }
  const auto is_live = [](float factor) { return factor != 0; };
  const int64_t live_columns = std::count_if(of_columns, of_columns + columns, is_live);
  for (int64_t k = 0; k < depth; ++k) {
    of_rows[k] =
        factor_for(std::reduce(&partial[k * lanes], &partial[k * lanes] + lanes), live_columns) *
        (flips(k) ? -1.0F : 1.0F);
    row_inverses[k] = inverse_of(of_rows[k]);
  }

  std::vector<float> squares(padded_columns_), negligible(padded_columns_);
  for (const Panel& panel : panels) {
    for (int64_t first = 0; first < depth; first += pass_length) {
      float* terms = of_columns + (first / pass_length + 1) * padded_columns_;
      scale_weights(const_cast<float*>(panel.data) + first * panel.width, panel.width,
                    std::min(pass_length, depth - first), &row_inverses[first],
                    &column_inverses[panel.column],
                    {terms + panel.column, &squares[panel.column], &negligible[panel.column]});
    }
  }
  const auto live_rows = static_cast<float>(std::count_if(of_rows, of_rows + depth, is_live));
  const auto dead_rows = static_cast<float>(depth) - live_rows;
  // Trained networks have a few columns that rest on a handful of weights; filter banks have many.
  int64_t sparse_columns = 0;
  for (int64_t n = 0; n < columns; ++n) {
    if (of_columns[n] <= least_factor) continue;
    allows_pairs_ &= squares[n] > live_rows / 16 && squares[n] < live_rows * 1024;
    sparse_columns +=
        squares[n] > live_rows * 64 || negligible[n] - dead_rows > live_rows / 3 ? 1 : 0;
  }
  allows_pairs_ &= sparse_columns <= columns / 12;
}

}  // namespace graft::simd
