// What the ways of computing a convolution have in common.
#pragma once

#include "filter.h"

namespace graft::simd {

struct ConvRun {
  const Call& call;
  const Epilogue& epilogue;
  const float* input;
  float* output;
  float* scratch;
};

// A method, ready for one geometry.
class ConvPlan {
 public:
  explicit ConvPlan(const Geometry& geometry) : geometry_(geometry) {}
  ConvPlan(const ConvPlan&) = delete;
  ConvPlan& operator=(const ConvPlan&) = delete;
  virtual ~ConvPlan() = default;

  const Geometry& geometry() const { return geometry_; }
  virtual int64_t scratch_floats() const { return 0; }
  virtual void run(const ConvRun& run) const = 0;

 protected:
  Geometry geometry_;
};

// For a plan that the kernel has reserved no scratch for.
inline void run_with_own_scratch(const ConvPlan& plan, const ConvRun& run) {
  std::vector<float> scratch(plan.scratch_floats());
  plan.run({run.call, run.epilogue, run.input, run.output, scratch.data()});
}

// Holds the weights, packed its own way.
class ConvMethod {
 public:
  ConvMethod() = default;
  ConvMethod(const ConvMethod&) = delete;
  ConvMethod& operator=(const ConvMethod&) = delete;
  virtual ~ConvMethod() = default;

  virtual std::unique_ptr<ConvPlan> plan(const Geometry& geometry, size_t threads) const = 0;
};

}  // namespace graft::simd
