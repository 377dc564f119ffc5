#include "verify/judge.h"

#include <cmath>

#include "session/signature.h"
#include "tools/elements.h"
#include "verify/surgery.h"

namespace graft::cli {
namespace {

constexpr size_t wanted_samples = 3;
constexpr double enough_seconds = 2;  // After so long, two shapes will do, or one if it is fixed.
constexpr double noise_margin = 2;
constexpr double unstable = 0.2;  // With more noise than this, an output says nothing.

// The narrowest float anywhere in the model decides.
tools::Tolerance tolerance_for(const ir::Model& model) {
  tools::Tolerance tolerance = tools::after_optimizing;
  for (const ir::Value* value : model.owned_values) {
    const DType dtype = value->type.dtype();
    if (value->producer && is_float(dtype) && size_of(dtype) <= 2)
      tolerance.of_largest = std::max(tolerance.of_largest, dtype == DType::f16 ? 1e-2 : 5e-2);
  }
  return tolerance;
}

bool has_a_value(const Array& array) {
  const Tensor tensor = array.view();
  if (is_indirect(tensor.dtype())) return tensor.count() > 0;
  for (int64_t i = 0; i < tools::number_count(tensor); ++i)
    if (!std::isnan(tools::read_number(tensor, i))) return true;
  return false;
}

std::string label_of(const std::vector<ValueSignature>& inputs, const std::vector<Sizes>& shapes) {
  std::vector<std::string> items(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) items[i] = cat(inputs[i].name, shapes[i]);
  return items.empty() ? "no inputs" : join(items, " ");
}

}  // namespace

Judge::Judge(const Testbed& testbed, const ir::Model& original, const Settings& settings)
    : testbed_(testbed),
      original_(original),
      timeout_(settings.timeout),
      tolerance_(settings.tolerance ? tools::Tolerance{0, *settings.tolerance}
                                    : tolerance_for(original)) {
  collect_samples(settings);
}

void Judge::collect_samples(const Settings& settings) {
  using Clock = std::chrono::steady_clock;
  const std::vector<ValueSignature> inputs = Signature(*original_.root).inputs;
  tools::InputShapes given = settings.shapes;
  for (const auto& [name, array] : settings.inputs) given[name] = array.view().shape();
  std::vector<std::vector<Sizes>> trials = tools::shapes_to_try(inputs, given);
  const size_t distinct = trials.size();
  const bool is_random = settings.inputs.size() < inputs.size();
  while (is_random && trials.size() < wanted_samples) trials.push_back(trials.front());

  const Runnable reference = testbed_.on_reference(original_);
  std::string problem;
  std::chrono::duration<double> wasted{};
  for (size_t trial = 0; trial < trials.size() && wasted.count() <= timeout_; ++trial) {
    const bool has_enough = seconds_ > enough_seconds && (samples_.size() > 1 || trial >= distinct);
    if (has_enough || samples_.size() == wanted_samples) break;
    const uint64_t seed = settings.seed + trial;
    Sample sample{cat(label_of(inputs, trials[trial]), is_random ? cat(", seed ", seed) : "")};
    for (const bool has_only_bits : {false, true}) {
      const auto start = Clock::now();
      try {
        sample.inputs =
            tools::make_inputs(inputs, trials[trial], settings.inputs, seed, has_only_bits);
        sample.expected = reference(sample.inputs, timeout_ - wasted.count());
        require(std::ranges::any_of(sample.expected, has_a_value), "every output is empty or NaN");
        seconds_ += std::chrono::duration<double>(Clock::now() - start).count();
        samples_.push_back(sample);
        break;
      } catch (const Error& error) {
        if (problem.empty()) problem = cat(sample.label, ": ", error.what());
        wasted += Clock::now() - start;
      }
    }
  }
  require(!samples_.empty(), "nothing was compared: the reference gives no result on ", problem,
          is_random ? "\nhint: Random inputs do not suit every model. Give --input NAME=FILE.npy "
                      "or --shape NAME=1x3x224x224."
                    : "");
}

Verdict Judge::operator()(const std::function<Runnable()>& make, Sample* only) {
  Runnable run;
  for (Sample& sample : only ? std::span(only, 1) : std::span(samples_)) {
    std::vector<Array> actual;
    try {
      if (!run) run = make();
      actual = run(sample.inputs, timeout_ + 4 * seconds_);
    } catch (const Error& error) {
      return {Verdict::fails, error.what(), {}, &sample};
    }
    if (Verdict verdict = compare(actual, sample); verdict.kind != Verdict::agrees) return verdict;
  }
  return {};
}

Verdict Judge::compare(const std::vector<Array>& actual, Sample& sample) {
  for (size_t i = 0; i < actual.size(); ++i) {
    const Tensor expected = sample.expected[i].view();
    const auto difference = tools::difference(actual[i].view(), expected, tolerance_);
    if (!difference) continue;
    const double error = tools::relative_error(actual[i].view(), expected);
    const double noise = noise_of(sample, i);
    if (noise < unstable && (noise == 0 || error > noise_margin * noise))
      return {Verdict::differs,
              cat("output \"", original_.root->result_names[i], "\" ", *difference), error,
              &sample};
    excused_[i] = std::max(excused_[i], noise);
  }
  return {};
}

// Rounding can flip a quantised value or an ArgMax, and a deep network adds that up. What a nudge
// does to the reference shows how much of a difference needs no other cause.
double Judge::noise_of(Sample& sample, size_t output) {
  if (!sample.noise.empty()) return sample.noise[output];
  sample.noise.resize(sample.expected.size());
  const auto model = ir::copy_of(original_);
  nudge_weights(*model);
  std::vector<Array> inputs = sample.inputs;
  for (Array& input : inputs) input = nudged(input);
  std::vector<Array> moved;
  try {
    moved = testbed_.on_reference(*model)(inputs, timeout_);
  } catch (const Error&) {
    return 0;  // Then nothing is excused.
  }
  for (size_t i = 0; i < moved.size(); ++i)
    sample.noise[i] = tools::relative_error(moved[i].view(), sample.expected[i].view());
  return sample.noise[output];
}

std::vector<std::string> Judge::notes() const {
  std::vector<std::string> notes;
  for (const auto& [output, noise] : excused_) {
    const std::string name = cat("output \"", original_.root->result_names[output], '"');
    notes.push_back(noise < unstable
                        ? cat(name, " is sensitive to rounding, so a relative error of up to ",
                              tools::short_number(noise_margin * noise), " was allowed")
                        : cat(name, " is random or unstable, so it could not be compared"));
  }
  return notes;
}

void Judge::require_evidence() const {
  const auto is_unstable = [](const auto& entry) { return entry.second >= unstable; };
  require(std::ranges::count_if(excused_, is_unstable) < std::ssize(original_.root->result_names),
          "nothing was compared: the reference's own results are random, or change with rounding");
}

}  // namespace graft::cli
