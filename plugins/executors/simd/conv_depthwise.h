// Convolution with one input and one output channel in each group.
#pragma once

#include "conv_method.h"
#include "window_rows.h"

namespace graft::simd {

class DepthwisePlan : public ConvPlan {
 public:
  DepthwisePlan(const float* weights, int64_t tap_stride, const Geometry& geometry)
      : ConvPlan(geometry), weights_(weights), tap_stride_(tap_stride) {}

  void run(const ConvRun& run) const override {
    for_each_window_row(run.call, geometry_, run.input, run.output,
                        [&](const WindowRows& rows, int64_t offset) {
                          run_row(run.call, run.epilogue, rows, offset);
                        });
  }

  // The row is at `offset` in the whole output.
  void run_row(const Call& call, const Epilogue& epilogue, const WindowRows& rows,
               int64_t offset) const {
    const WindowRow& window = rows.window;
    depthwise_row(window, weights_ + rows.taps.first * window.kernel * tap_stride_,
                  epilogue.finish(call).at(offset, 0));
    epilogue.run_chain(call, window.output, window.channels, offset, 0, window.output_width,
                       window.channels);
  }

 private:
  const float* weights_;
  int64_t tap_stride_;
};

class DepthwiseConv : public ConvMethod {
 public:
  static bool suits(const Filter& filter) {
    return filter.groups > 1 && filter.minor == 1 && filter.major == filter.groups &&
           (filter.kernel.size() == 1 || filter.kernel[0] <= tallest_window);
  }

  DepthwiseConv(const Filter& filter, WeightPool& pool)
      : tap_stride_(round_up(filter.major, current_target().lanes)),
        weights_(pool.allocate(filter.taps * tap_stride_)) {
    for (int64_t tap = 0; tap < filter.taps; ++tap)
      for (int64_t c = 0; c < filter.major; ++c)
        weights_.get()[tap * tap_stride_ + c] = filter.at(c, 0, tap);
  }

  std::unique_ptr<ConvPlan> plan(const Geometry& geometry, size_t /*threads*/) const override {
    return std::make_unique<DepthwisePlan>(weights_.get(), tap_stride_, geometry);
  }

 private:
  int64_t tap_stride_;
  Floats weights_;
};

}  // namespace graft::simd
