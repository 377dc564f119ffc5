// Knows a model's right results on a few sets of inputs, and judges other forms of it by them.
#pragma once

#include "tools/compare.h"
#include "tools/random_inputs.h"
#include "verify/testbed.h"

namespace graft::cli {

struct Sample {
  std::string label;
  std::vector<Array> inputs, expected;
  // By output: how far it moves when the inputs and weights are nudged. Found on first need.
  std::vector<double> noise;
};

struct Verdict {
  enum Kind : uint8_t { agrees, differs, fails };
  Kind kind = agrees;
  std::string problem;
  std::optional<double> error;
  Sample* sample = nullptr;  // The first that shows the problem.
};

class Judge {
 public:
  struct Settings {
    std::map<std::string, Array> inputs;  // The others are random.
    tools::InputShapes shapes;
    uint64_t seed = 0;
    double timeout = 0;
    std::optional<double> tolerance;
  };

  // Fails if the reference gives nothing to compare with. Both must outlive it.
  Judge(const Testbed& testbed, const ir::Model& original, const Settings& settings);

  // On every sample, or `only` one. A form that cannot be made `fails`.
  Verdict operator()(const std::function<Runnable()>& make, Sample* only = nullptr);

  const std::vector<Sample>& samples() const { return samples_; }
  double seconds() const { return seconds_; }  // Of the reference, on all samples.
  std::vector<std::string> notes() const;
  // Fails if every output has turned out too unstable to compare.
  void require_evidence() const;

 private:
  void collect_samples(const Settings& settings);
  Verdict compare(const std::vector<Array>& actual, Sample& sample);
  double noise_of(Sample& sample, size_t output);

  const Testbed& testbed_;
  const ir::Model& original_;
  double timeout_;
  tools::Tolerance tolerance_;
  std::vector<Sample> samples_;
  double seconds_ = 0;
  std::map<size_t, double> excused_;  // By output: the noise that has excused a difference.
};

}  // namespace graft::cli
