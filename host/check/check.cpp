#include <graft/check.h>

#include "check/samples.h"
#include "compiler/compiler.h"
#include "loader/installation.h"
#include "messages/log.h"
#include "messages/progress.h"
#include "messages/suggest.h"
#include "pipeline/description.h"
#include "runtime/executable.h"
#include "tools/compare.h"
#include "tools/random_inputs.h"

namespace graft {
namespace {

// Each loaded graph runs this often, with other sizes where it has free ones. The last has a zero.
constexpr size_t runs_per_graph = 3;
constexpr std::array<int64_t, 8> odd_sizes{1, 2, 3, 5, 7, 11, 17, 35};

// An executor that the pipeline lacks joins it, with its default options.
Pipeline pipeline_led_by(const std::string& executor, const SessionOptions& options) {
  Description description = read_description(options.pipeline);
  std::vector<Entry>& entries = description.lists[GRAFT_PART_EXECUTOR];
  const auto found = std::ranges::find(entries, executor, &Entry::name);
  if (found != entries.end()) {
    std::rotate(entries.begin(), found, found + 1);
  } else if (!executor.empty()) {
    entries.insert(entries.begin(), {{"--check"}, GRAFT_PART_EXECUTOR, executor});
  }
  require(!entries.empty(), "the pipeline has no executor to check");
  // No sample has enough work to be worth a trip to a device.
  for (Entry& pass : description.lists[GRAFT_PART_PASS])
    if (pass.name == "partition") pass.options = {{"least_work", 0}, {"work_per_element", 0}};
  return load_pipeline(std::move(description), options.plugins);
}

// None if the action fails.
template <class Action>
auto attempt(const Action& action) -> std::optional<decltype(action())> {
  try {
    return action();
  } catch (const Error&) {
    return std::nullopt;
  }
}

class Checker {
 public:
  Checker(const SessionOptions& session, const CheckOptions& options, const Samples& samples)
      : session_(session),
        options_(options),
        samples_(samples),
        pipeline_(pipeline_led_by(options.executor, session)),
        reference_(load_pipeline("reference", session.plugins)) {}

  std::string_view executor() const { return pipeline_.executors.front().part->part.name; }

  CheckReport::Op check(const std::string& op) {
    std::vector<uint64_t> seeds(op.begin(), op.end());  // So --op repeats a part of the whole.
    seeds.push_back(options_.seed);
    std::seed_seq sequence(seeds.begin(), seeds.end());
    random_.seed(sequence);

    CheckReport::Op report{op};
    for (const std::string& graph : samples_.draw(op, options_.graphs, random_)) {
      write_log(GRAFT_LOG_DEBUG, cat("checking\n", graph).c_str());
      CheckReport::Failure circumstances{.graph = graph};
      try {
        check_graph(circumstances, report);
      } catch (const Error& error) {
        circumstances.error = error.what();
        report.failure = circumstances;
        break;
      }
    }
    return report;
  }

 private:
  // The samples also give graphs and shapes that no op takes; the reference weeds those out.
  void check_graph(CheckReport::Failure& circumstances, CheckReport::Op& report) {
    const std::string_view graph = circumstances.graph;
    const auto reference = attempt([&] { return Session::from_bytes(graph, {"reference"}); });
    if (!reference) return;

    Compiler compiler(pipeline_, session_);
    compiler.read(graph);
    compiler.run_passes();
    if (std::ranges::none_of(compiler.model().root->sorted(),
                             [&](ir::Node* node) { return gets(compiler, *node); }))
      return;

    ++report.graphs;
    const Executable subject(*compiler.model().root, compiler.executors(), session_.threads);
    for (size_t run = 1; run <= runs_per_graph; ++run) {
      const std::vector<Array> inputs = draw_inputs(*reference, run == runs_per_graph);
      circumstances.shapes = shapes_of(*reference, inputs);
      if (compare(subject, *reference, inputs)) ++report.runs;
    }
  }

  bool gets(const Compiler& compiler, ir::Node& node) const {
    const OpenExecutor* chosen = compiler.executors().find(node);
    return chosen && chosen->name() == executor();
  }

  std::vector<Array> draw_inputs(const Session& reference, bool with_zero) {
    std::array<int64_t, 3> sizes{};
    for (int64_t& size : sizes) size = odd_sizes[random_() % odd_sizes.size()];
    if (with_zero) sizes[random_() % 2] = 0;
    std::vector<Array> inputs;
    for (const Sizes& shape : tools::choose_shapes(reference, {}, sizes))
      inputs.push_back(
          tools::random_array(reference.inputs()[inputs.size()].dtype, shape, random_()));
    return inputs;
  }

  static std::vector<std::string> shapes_of(const Session& session,
                                            const std::vector<Array>& inputs) {
    std::vector<std::string> shapes;
    shapes.reserve(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      shapes.push_back(cat(session.inputs()[i].name, '=', join(inputs[i].view().dims(), "x")));
    return shapes;
  }

  // False if the reference refuses the inputs.
  static bool compare(const Executable& subject, const Session& reference,
                      const std::vector<Array>& inputs) {
    const auto expected = attempt([&] { return reference.run(tools::views_of(inputs)); });
    if (!expected) return false;
    std::vector<const GraftTensor*> arguments;
    arguments.reserve(inputs.size());
    for (const Array& input : inputs) arguments.push_back(input.view().raw());
    const std::vector<Array> actual = subject.run(arguments.data(), {});
    for (size_t i = 0; i < actual.size(); ++i)
      if (const auto found = tools::difference(actual[i].view(), expected->at(i).view()))
        fail("output \"", reference.outputs()[i].name, "\" ", *found);
    return true;
  }

  const SessionOptions& session_;
  const CheckOptions& options_;
  const Samples& samples_;
  Pipeline pipeline_;
  Pipeline reference_;  // Keeps its libraries loaded from one graph to the next.
  std::mt19937_64 random_;
};

}  // namespace

std::string home_pipeline(const std::string& executor) {
  return exists(shipped_configs_dir() / cat(executor, ".json")) ? executor : "default";
}

CheckReport check_executor(const SessionOptions& session, const CheckOptions& options,
                           const std::function<void(const CheckReport::Op&)>& on_op) {
  const Samples samples(shipped_configs_dir() / "check.samples");
  const std::vector<std::string> known = samples.ops();
  for (const std::string& op : options.ops)
    if (!std::ranges::contains(known, op))
      fail("there are no samples of \"", op, '"', suggest(op, known));

  Checker checker(session, options, samples);
  CheckReport report{std::string(checker.executor())};
  const std::vector<std::string>& ops = options.ops.empty() ? known : options.ops;
  Progress progress("checking op", ops.size());
  for (const std::string& op : ops) {
    progress.begin_step();
    CheckReport::Op result = checker.check(op);
    if (result.runs == 0 && !result.failure) continue;
    if (result.failure) ++report.failed;
    on_op(report.ops.emplace_back(std::move(result)));
  }
  require(!report.ops.empty(), "executor \"", report.executor,
          "\" claims none of the generated nodes, so nothing was compared");
  return report;
}

}  // namespace graft
