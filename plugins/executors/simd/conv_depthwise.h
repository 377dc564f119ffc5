// Convolution whose groups lie within a vector, with as many outputs as inputs.
#pragma once

#include <bit>

#include "conv_method.h"
#include "window_rows.h"

namespace graft::simd {

class DepthwisePlan : public ConvPlan {
 public:
  DepthwisePlan(const float* weights, int64_t tap_stride, int64_t group, const Geometry& geometry)
      : ConvPlan(geometry), weights_(weights), tap_stride_(tap_stride), group_(group) {}

  void run(const ConvRun& run) const override {
    for_each_window_row(run.call, geometry_, run.input, run.output,
                        [&](const WindowRows& rows, int64_t offset) {
                          run_row(run.call, run.epilogue, rows, offset);
                        });
  }

  // The row is at `offset` in the whole output.
  void run_row(const Call& call, const Epilogue& epilogue, const WindowRows& rows,
               int64_t offset) const {
    WindowRow window = rows.window;
    window.group = group_;
    depthwise_row(window, weights_ + rows.taps.first * group_ * window.kernel * tap_stride_,
                  epilogue.finish(call).at(offset, 0));
    epilogue.run_chain(call, window.output, window.channels, offset, 0, window.output_width,
                       window.channels);
  }

 private:
  const float* weights_;
  int64_t tap_stride_, group_;
};

class DepthwiseConv : public ConvMethod {
 public:
  static bool suits(const Filter& filter) {
    return filter.groups > 1 && filter.major == filter.groups * filter.minor &&
           std::has_single_bit(static_cast<uint64_t>(filter.minor)) &&
           filter.minor <= current_target().lanes &&
           (filter.kernel.size() == 1 || filter.kernel[0] <= tallest_window);
  }

  DepthwiseConv(const Filter& filter, WeightPool& pool)
      : tap_stride_(round_up(filter.major, current_target().lanes)),
        group_(filter.minor),
        weights_(pool.allocate(filter.taps * group_ * tap_stride_)) {
    const int64_t width = filter.kernel.back();
    float* next = weights_.get();
    for (int64_t row = 0; row < filter.taps; row += width)
      for (int64_t input = 0; input < group_; ++input)
        for (int64_t tap = row; tap < row + width; ++tap, next += tap_stride_)
          for (int64_t c = 0; c < filter.major; ++c) next[c] = filter.at(c, input, tap);
  }

  std::unique_ptr<ConvPlan> plan(const Geometry& geometry, size_t /*threads*/) const override {
    return std::make_unique<DepthwisePlan>(weights_.get(), tap_stride_, group_, geometry);
  }

 private:
  int64_t tap_stride_, group_;
  Floats weights_;
};

}  // namespace graft::simd
