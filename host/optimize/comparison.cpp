// Both models run under `reference`, which shares no rewrite with the pipeline under test.
#include "optimize/comparison.h"

#include <set>

#include "tools/compare.h"
#include "tools/elements.h"
#include "tools/random_inputs.h"

namespace graft {
namespace {

using Clock = std::chrono::steady_clock;

// Folded weights round differently, and a deep network adds that up.
constexpr tools::Tolerance tolerance{.relative = 1e-3, .of_largest = 1e-4};
constexpr size_t wanted_runs = 2;
constexpr int64_t most_random_elements = int64_t{1} << 22;

// Sizes for the dimensions that vary, tried in turn. Distinct ones show a confused axis; the
// larger ones suit models that downsample.
const std::vector<Sizes> free_sizes{{2, 3, 5, 7}, {1},  {1, 32, 64},   {32},
                                    {1, 48, 96},  {48}, {1, 224, 224}, {256}};

SessionOptions reference_options(const OptimizeOptions& options) {
  SessionOptions reference = options.session;
  reference.pipeline = "reference";
  for (const auto& [name, array] : options.inputs) reference.fed.push_back(name);
  for (const auto& [name, shape] : options.shapes) reference.fed.push_back(name);
  return reference;
}

void keep_lowest_bits(Tensor integers) {
  for (int64_t i = 0; i < integers.count(); ++i)
    tools::write_small_number(integers, i, static_cast<int>(tools::read_number(integers, i)) % 2);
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
    std::set<std::string> tried;
    for (const Sizes& sizes : free_sizes) {
      const std::vector<Sizes> shapes = tools::choose_shapes(original_, given_, sizes);
      if (report.compared_runs == wanted_runs || !tried.insert(join(shapes)).second) continue;
      auto sample = try_original(shapes, false);
      // An integer may index a table of two rows, as BERT's token types do.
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
      const std::vector<Array> inputs = make_inputs(shapes, has_only_bits);
      sample = {inputs, original_.run(tools::views_of(inputs), {start + time_left_})};
    } catch (const Error& error) {
      if (first_failure_.empty()) first_failure_ = error.what();
    }
    time_left_ -= Clock::now() - start;
    return sample;
  }

  std::vector<Array> make_inputs(const std::vector<Sizes>& shapes, bool has_only_bits) const {
    std::vector<Array> inputs;
    for (const ValueSignature& input : original_.inputs()) {
      const size_t index = inputs.size();
      if (options_.inputs.contains(input.name)) {
        inputs.push_back(options_.inputs.at(input.name));
        continue;
      }
      const bool is_chosen = !given_.contains(input.name) && !is_fixed(input);
      require(!is_chosen || product(shapes[index]) <= most_random_elements, "input \"", input.name,
              "\" would be too large");
      inputs.push_back(
          tools::random_array(input.dtype, shapes[index], options_.seed * shapes.size() + index));
      if (has_only_bits && is_integer(input.dtype)) keep_lowest_bits(inputs.back().view());
    }
    return inputs;
  }

  static bool is_fixed(const ValueSignature& input) {
    return input.shape &&
           std::ranges::all_of(*input.shape, [](const auto& dim) { return dim.size >= 0; });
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
      if (const auto found = tools::difference(actual.at(i).view(), expected[i].view(), tolerance))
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
