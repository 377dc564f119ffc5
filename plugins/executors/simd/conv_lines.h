// Convolution by Winograd's method along the image's lines alone, for the kernels that are not 3
// x 3.
//
// Four outputs take 6 to 8 multiplications for each piece of the kernel. Pieces start four taps
// apart, so a later piece reads the transformed inputs of a later tile. A stride becomes channels;
// a dilation interleaves several tiles, which are transformed together as a *group*.
#pragma once

#include <mutex>

#include "conv_direct.h"

namespace graft::simd {

// Falls back on the direct method where that is faster, or an input is not finite.
class LineConv : public ConvMethod {
 public:
  static bool suits(const Filter& filter);

  LineConv(const Filter& filter, WeightPool& pool) : direct_(filter, pool), pool_(pool) {}
  std::unique_ptr<ConvPlan> plan(const Geometry& geometry, size_t threads) const override;

 private:
  DirectConv direct_;
  WeightPool& pool_;
  // Made for the first input that is long enough to gain from them.
  mutable std::once_flag is_transformed_;
  mutable Floats memory_;
  mutable std::vector<PackedMatrix> matrices_;  // By point: [line][piece][input] x [output].
};

}  // namespace graft::simd
