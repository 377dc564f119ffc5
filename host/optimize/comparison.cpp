// Both models run under `reference`, which shares no rewrite with the pipeline under test.
#include "optimize/comparison.h"

#include "messages/progress.h"
#include "tools/compare.h"
#include "tools/elements.h"
#include "tools/random_inputs.h"

namespace graft {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t wanted_runs = 2;

SessionOptions reference_options(const OptimizeOptions& options) {
  SessionOptions reference = options.session;
  reference.pipeline = "reference";
  for (const auto& [name, array] : options.inputs) reference.fed.push_back(name);
  for (const auto& [name, shape] : options.shapes) reference.fed.push_back(name);
  return reference;
}

class Comparison {
 public:
  Comparison(const std::filesystem::path& original, const OptimizeOptions& options)
      : options_(options),
        reference_(reference_options(options)),
        original_(original, reference_),
        given_(options.shapes),
        timeout_(std::chrono::duration_cast<Clock::duration>(
            std::chrono::duration<double>(options.timeout))) {
    for (const auto& [name, array] : options.inputs) given_[name] = array.view().shape();
    reference_.outputs.clear();
  }

  void run(const std::filesystem::path& optimized, OptimizeReport& report) {
    for (const auto& shapes : tools::shapes_to_try(original_.inputs(), given_)) {
      if (report.compared_runs == wanted_runs) break;
      auto sample = try_original(shapes, false);
      if (!sample) sample = try_original(shapes, true);
      if (!sample) continue;

      const auto& [inputs, expected] = *sample;
      if (const auto found = difference(run_optimized(optimized, inputs), expected)) {
        const bool is_repeatable = !difference(original_.run(tools::views_of(inputs)), expected);
        require(!is_repeatable, "nothing was written: the optimised model's ", *found);
        report.compared_runs = 0;
        report.why_not_compared = "the model's results are random";
        return;
      }
      ++report.compared_runs;
    }
    if (report.compared_runs == 0)
      report.why_not_compared = cat("the original does not run on these inputs: ", first_failure_);
  }

 private:
  struct Sample {
    std::vector<Array> inputs, outputs;
  };

  std::optional<Sample> try_original(const std::vector<Sizes>& shapes, bool has_only_bits) {
    const auto start = Clock::now();
    std::optional<Sample> sample;
    try {
      const std::vector<Array> inputs = tools::make_inputs(
          original_.inputs(), shapes, options_.inputs, options_.seed, has_only_bits);
      sample = {inputs, original_.run(tools::views_of(inputs), {start + time_left_})};
    } catch (const Error& error) {
      if (first_failure_.empty()) first_failure_ = error.what();
    }
    time_left_ -= Clock::now() - start;
    return sample;
  }

  std::vector<Array> run_optimized(const std::filesystem::path& path,
                                   const std::vector<Array>& inputs) {
    try {
      if (!optimized_) optimized_.emplace(path, reference_);
      return optimized_->run(tools::views_of(inputs), {Clock::now() + 2 * timeout_});
    } catch (const Error& error) {
      fail("nothing was written: the original runs, and the optimised model fails: ", error.what());
    }
  }

  std::optional<std::string> difference(const std::vector<Array>& actual,
                                        const std::vector<Array>& expected) const {
    for (size_t i = 0; i < expected.size(); ++i)
      if (const auto found =
              tools::difference(actual.at(i).view(), expected[i].view(), tools::after_optimizing))
        return cat("output \"", original_.outputs()[i].name, "\" ", *found);
    return std::nullopt;
  }

  const OptimizeOptions& options_;
  SessionOptions reference_;
  Session original_;
  std::optional<Session> optimized_;
  tools::InputShapes given_;
  Clock::duration timeout_;
  Clock::duration time_left_ = timeout_;
  std::string first_failure_;
};

}  // namespace

void compare_models(const std::filesystem::path& original, const std::filesystem::path& optimized,
                    const OptimizeOptions& options, OptimizeReport& report) {
  const Progress progress("comparing with the original");
  std::optional<Comparison> comparison;
  try {
    comparison.emplace(original, options);
  } catch (const Error& error) {
    report.why_not_compared = cat("Graft cannot run the original: ", error.what());
    return;
  }
  comparison->run(optimized, report);
}

}  // namespace graft
