// 3 x 3 convolution by Winograd's method: a quarter of the multiplications, for four times the weights.
#pragma once

#include <mutex>

#include "conv_direct.h"

namespace graft::simd {

class WinogradConv {
 public:
  // The side of the output tiles, or 0 where the direct method is faster.
  static int64_t best_tile(Node node, const Filter& filter);

  WinogradConv(const Filter& filter, int64_t tile, WeightPool& pool);

  // For one geometry.
  class Plan {
   public:
    Plan(const WinogradConv& conv, const Geometry& geometry, size_t threads);
    int64_t scratch_floats() const { return workers_ * block_floats(); }
    void run(const Call& call, const float* input, const Epilogue& epilogue, float* scratch) const;

   private:
    struct Block;

    int64_t point_stride(int64_t channels) const;
    int64_t block_floats() const;
    void transform_inputs(const Block& block, int64_t begin, int64_t end) const;
    void multiply(const Block& block, int64_t begin, int64_t end) const;
    void transform_outputs(const Block& block, int64_t begin, int64_t end) const;

    const WinogradConv& conv_;
    Geometry geometry_;
    Passes passes_;
    int64_t tile_rows_, tile_columns_, tiles_;
    int64_t block_tiles_;
    int64_t workers_;  // That take whole blocks; with one, the threads share each step of a block.
  };

 private:
  int64_t points() const { return (tile_ + 2) * (tile_ + 2); }
  // For inputs that are not finite. It is made on first need, from the transformed weights.
  const DirectConv& direct() const;

  int64_t tile_;
  Filter filter_;
  Floats memory_;
  std::vector<PackedMatrix> matrices_;  // One for each point.
  mutable std::once_flag has_direct_;
  mutable std::optional<DirectConv> direct_;
};

}  // namespace graft::simd
