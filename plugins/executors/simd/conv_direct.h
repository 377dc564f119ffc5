// Convolution as a matrix product that reads each output's window where it lies.
#pragma once

#include "filter.h"
#include "matrix.h"

namespace graft::simd {

class DirectConv {
 public:
  DirectConv(const Filter& filter, WeightPool& pool);

  // For one geometry.
  class Plan {
   public:
    Plan(const DirectConv& conv, const Geometry& geometry, size_t threads = 1);
    int64_t scratch_floats() const;
    void run(const Call& call, const float* input, const Epilogue& epilogue, float* scratch) const;

   private:
    // The taps that reach the input for some output, and the padded input that they cover.
    struct Reach {
      explicit Reach(const WindowAxis& axis);
      int64_t first_tap, end_tap;
      int64_t origin, length;
    };

    std::vector<Stretch> stretches() const;
    void pad(const Call& call, const float* input, float* padded) const;

    const DirectConv& conv_;
    Geometry geometry_;
    Reach y_, x_;
    bool pads_;
    int64_t height_, row_size_;  // Of the image that the product reads.
    Passes passes_;
  };

  const std::vector<PackedMatrix>& groups() const { return groups_; }

 private:
  Floats memory_;
  std::vector<PackedMatrix> groups_;  // Each is [tap][input] x [output].
};

}  // namespace graft::simd
