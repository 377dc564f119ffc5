// Convolution as a matrix product that reads each output's window where it lies.
#pragma once

#include "conv_method.h"
#include "matrix.h"

namespace graft::simd {

class DirectConv : public ConvMethod {
 public:
  DirectConv(const Filter& filter, WeightPool& pool);
  std::unique_ptr<ConvPlan> plan(const Geometry& geometry, size_t threads) const override;
  const PackedMatrix& matrix() const { return groups_.front(); }

 private:
  Floats memory_;
  std::vector<PackedMatrix> groups_;  // Each is [tap][input] x [output].
};

class DirectPlan : public ConvPlan {
 public:
  DirectPlan(std::span<const PackedMatrix> groups, const Geometry& geometry);

  int64_t scratch_floats() const override;
  void run(const ConvRun& run) const override;

  // In parts: where the windows are read from, which is the scratch if the input needs padding;
  const float* pad(const ConvRun& run) const;
  // then the product for `count` output pixels from `first` on, which `run.output` receives.
  Product product_for(const ConvRun& run, const float* padded, int64_t first, int64_t count,
                      int64_t group = 0) const;
  int64_t weight_count() const { return passes_.depth() * geometry_.output.channels; }

 private:
  // The taps that reach the input for some output, and the padded input that they cover.
  struct Reach {
    explicit Reach(const WindowAxis& axis);
    int64_t first_tap, end_tap;
    int64_t origin, length;
  };

  std::vector<Stretch> stretches() const;

  std::span<const PackedMatrix> groups_;
  Reach y_, x_;
  bool pads_;
  int64_t height_, row_size_;  // Of the image that the product reads.
  Passes passes_;
};

}  // namespace graft::simd
