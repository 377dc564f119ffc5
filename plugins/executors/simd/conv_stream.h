// A depthwise convolution with its neighbours, a band of rows at a time, so that the large images
// between them never leave the cache:
//
//   input --before--> ring of rows --depthwise--> band --after--> output
#pragma once

#include "conv_depthwise.h"
#include "conv_direct.h"

namespace graft::simd {

class ConvStream {
 public:
  template <class Plan>
  struct Stage {
    const Plan* plan = nullptr;
    const Epilogue* epilogue = nullptr;
  };

  // Either neighbour may be missing. `after` is pointwise.
  ConvStream(Stage<DirectPlan> before, Stage<DepthwisePlan> depthwise, Stage<DirectPlan> after,
             size_t threads);

  bool pays() const;
  int64_t scratch_floats() const {
    return padded_floats_ + threads_ * (ring_floats_ + band_floats_);
  }
  void run(const Call& call, const float* input) const;

 private:
  void run_rows(const Call& call, const float* input, int64_t row, int64_t end, float* ring) const;

  Stage<DirectPlan> before_, after_;
  Stage<DepthwisePlan> depthwise_;
  int64_t threads_;
  int64_t band_rows_, ring_rows_;
  int64_t padded_floats_, ring_floats_, band_floats_;
};

}  // namespace graft::simd
