// The inner loops for weights of 2, 4 or 8 bits, which are scaled in blocks along the depth.
#pragma once

#include "vector/products.h"

namespace graft::simd {

// Some columns of such weights. Each of the three matrices has rows of `width` elements.
// weight[k][n] = (level[k][n] - zero_points[k / block][n]) * scales[k / block][n]
struct NarrowPanel {
  const float* words;  // Each is 32 bits of consecutive levels, the first lowest.
  const float* scales;
  const float* zero_points;  // Null where all are the middle level.
  int64_t width;
  int64_t bits, block;
};

// Writes the weights of the blocks [first, end), as a Panel has them.
void widen_blocks(const NarrowPanel& panel, int64_t first, int64_t end, float* weights);

// A level is multiplied where it lies in its word, so the left row is scaled down to match.
inline float place_factor(int64_t k, int64_t bits) {
  const int64_t shift = k * bits % 32;
  return shift + bits == 32 ? 1 : 1 / static_cast<float>(uint32_t{1} << shift);
}

// Multiplies a left row by the panel. `placed` is the row times `place_factor`, in whole blocks,
// and `sums` has the sum of each block of the row itself. False if a result is not finite.
bool weigh_levels(const NarrowPanel& panel, const float* placed, std::span<const float> sums,
                  int64_t columns, float* output);

}  // namespace graft::simd
