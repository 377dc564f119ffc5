// Windows over the planes of plain tensors.
#pragma once

#include "common/window.h"

namespace graft::simd {

struct PooledAxis {
  struct Reach {
    int64_t first, taps;  // In the input, without the padding.
  };

  WindowAxis window;
  int64_t inner;  // The elements of all later axes.
  bool is_last;
  std::vector<Reach> reach;   // By output.
  std::vector<float> scales;  // By output, for an average. None for a maximum.
};

// Along the last axis, this many elements before and after the input may be read, to no effect.
inline constexpr int64_t pool_margin = 32;
// There, the places of a vector's lanes are counted in 32 bits.
inline constexpr int64_t longest_pool_stride = int64_t{1} << 26;

// From [slabs][window.input][inner] to [slabs][window.output][inner].
void pool_axis(const PooledAxis& axis, int64_t slabs, const float* input, float* output);

struct PlaneFilter {
  std::span<const int64_t> offsets;  // Of the taps.
  const float* weights;
  float bias;
};
// output[r][c] = bias + the sum of weights[t] * input[r * pitch + c + offsets[t]]
void filter_plane(const PlaneFilter& filter, const float* input, int64_t pitch, int64_t rows,
                  int64_t columns, float* output);

}  // namespace graft::simd
