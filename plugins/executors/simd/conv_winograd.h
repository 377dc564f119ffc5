// 3 x 3 convolution by Winograd's method: a quarter of the multiplications, for four times the
// weights.
#pragma once

#include <mutex>

#include "conv_direct.h"

namespace graft::simd {

class WinogradConv : public ConvMethod {
 public:
  // The side of the output tiles, or 0 where the direct method is faster.
  static int64_t best_tile(Node node, const Filter& filter);

  WinogradConv(const Filter& filter, int64_t tile, WeightPool& pool);
  std::unique_ptr<ConvPlan> plan(const Geometry& geometry, size_t threads) const override;

  int64_t tile() const { return tile_; }
  int64_t points() const { return (tile_ + 2) * (tile_ + 2); }
  const PackedMatrix& matrix(int64_t point) const { return matrices_[point]; }
  // For inputs that are not finite. It is made on first need, from the transformed weights.
  const DirectConv& direct() const;

 private:
  int64_t tile_;
  Filter filter_;
  Floats memory_;
  std::vector<PackedMatrix> matrices_;
  mutable std::once_flag has_direct_;
  mutable std::optional<DirectConv> direct_;
};

}  // namespace graft::simd
