#include "verify/verify.h"

#include <numeric>

#include "commands.h"
#include "ir/diff.h"
#include "ir/text.h"
#include "messages/progress.h"
#include "session/signature.h"
#include "stages.h"
#include "verify/reduce.h"

namespace graft::cli {
namespace {

// If running the reference after each pass would take longer, it runs after the last, and bisects.
constexpr double most_seconds_for_each_pass = 5;

// Between a step that agrees and one that does not.
struct Interval {
  size_t good, bad;
  Verdict verdict;  // On the bad one.
};

// Narrows it to one step. Midway through a pass, or between two that belong together, a graph may
// not run at all; unless that is the very problem, such a step is passed over.
Interval bisect(Interval range, const std::function<Verdict(size_t)>& judge) {
  constexpr size_t most_passed_over = 16;
  std::set<size_t> passed_over;
  while (passed_over.size() < most_passed_over) {
    size_t step = std::midpoint(range.good + 1, range.bad);
    while (passed_over.contains(step)) ++step;
    while (step >= range.bad || passed_over.contains(step)) --step;
    if (step <= range.good) break;
    Verdict verdict = judge(step);
    if (verdict.kind == Verdict::agrees) {
      range.good = step;
    } else if (verdict.kind == Verdict::fails && range.verdict.kind == Verdict::differs) {
      passed_over.insert(step);
    } else {
      range = {range.good, step, std::move(verdict)};
    }
  }
  return range;
}

const char* result_of(const Verdict& verdict) {
  return std::array{"agrees", "differs", "does not run"}.at(verdict.kind);
}

size_t rewrite_count(const Stage& stage) {
  size_t total = 0;
  for (const auto& [rule, count] : stage.rewrites) total += count;
  return total;
}

class Verifier {
 public:
  Verifier(const Testbed& testbed, const std::vector<Stage>& stages, Judge& judge,
           VerifyReport& report)
      : testbed_(testbed), stages_(stages), judge_(judge), report_(report) {
    for (const Stage& stage : std::span(stages).subspan(1))
      report.passes.push_back({stage.name(), rewrite_count(stage)});
  }

  Verdict check_passes(bool checks_each) {
    const size_t last = stages_.size() - 1;
    const auto judge = [&](size_t stage, Sample* only) {
      const Progress progress(cat("checking pass ", stage, " of ", last));
      Verdict verdict = judge_([&] { return testbed_.on_reference(*stages_[stage].graph); }, only);
      report_.passes[stage - 1].result = result_of(verdict);
      return verdict;
    };
    Interval range{};
    for (size_t stage = checks_each ? 1 : std::max<size_t>(last, 1); stage <= last; ++stage) {
      range = {range.good, stage, judge(stage, nullptr)};
      if (range.verdict.kind == Verdict::agrees) range.good = stage;
      if (range.verdict.kind == Verdict::differs) break;
    }
    if (range.verdict.kind == Verdict::agrees) return {};
    Sample* sample = range.verdict.sample;
    return blame_rewrite(bisect(range, [&](size_t stage) { return judge(stage, sample); }));
  }

  // The reference takes over all but the first so many of the other executors' nodes.
  Verdict check_executors() {
    const Progress progress("checking the executors");
    const ir::Model& graph = *stages_.back().graph;
    const std::vector<Testbed::Claim> claims = testbed_.claims(graph);
    Interval range{0, claims.size(), judge_([&] { return testbed_.as_it_is(graph); })};
    if (range.verdict.kind != Verdict::agrees) {
      Sample* sample = range.verdict.sample;
      range = bisect(range, [&](size_t count) {
        return judge_([&] { return testbed_.on_reference(graph, {claims.data(), count}); }, sample);
      });
      VerifyReport::Fault& fault = report_fault(range.verdict);
      if (range.bad > 0) {
        const ir::Node& node = *ir::all_nodes(graph)[claims[range.bad - 1].place];
        fault.executor = claims[range.bad - 1].executor;
        fault.op = node.op;
        fault.nodes = node.origins;
        fault.text = ir::print_node(node);
      }
    }

    std::map<std::string, size_t> counts;
    for (const Testbed::Claim& claim : claims) ++counts[claim.executor];
    for (const auto& [name, count] : counts) {
      VerifyReport::Check& check = report_.executors.emplace_back(name, count);
      if (!report_.fault || report_.fault->executor == name)
        check.result = result_of(range.verdict);
    }
    return range.verdict;
  }

 private:
  struct Moment {
    ir::Snapshot graph;
    Rewrite rewrite;  // The one that led to it.
  };

  // Runs the stage's pass again, and keeps the graph after `count` of its rewrites.
  Moment replay(size_t stage, size_t count) const {
    Moment moment{stages_[stage - 1].graph};
    if (count == 0) return moment;
    Compiler compiler(testbed_.pipeline());
    compiler.resume(*moment.graph);
    size_t seen = 0;
    compiler.observe({.after_rewrite = [&](const Rewrite& rewrite) {
      if (++seen == count) moment = {ir::copy_of(compiler.model()), rewrite};
    }});
    compiler.run_pass(*stages_[stage].pass);
    require(seen >= count, "pass \"", stages_[stage].name(),
            "\" changes the results, and makes other rewrites each time that it runs");
    return moment;
  }

  Verdict blame_rewrite(const Interval& passes) {
    const size_t stage = passes.bad;
    const Interval range =
        bisect({0, rewrite_count(stages_[stage]), passes.verdict}, [&](size_t count) {
          const Moment moment = replay(stage, count);
          return judge_([&] { return testbed_.on_reference(*moment.graph); },
                        passes.verdict.sample);
        });
    if (passes.bad - passes.good > 1 || range.bad - range.good > 1)
      report_.notes.emplace_back(
          "the graph just before this rewrite does not run, so the fault "
          "may lie in an earlier one");

    const Moment after = range.bad > 0 ? replay(stage, range.bad) : Moment{stages_[stage].graph};
    VerifyReport::Fault& fault = report_fault(range.verdict);
    fault.pass = stages_[stage].name();
    fault.rule = after.rewrite.rule;
    fault.rewrite = range.bad;
    fault.nodes = after.rewrite.origins;
    fault.text = ir::diff(ir::comparable_text(*replay(stage, range.good).graph),
                          ir::comparable_text(*after.graph));
    return range.verdict;
  }

  VerifyReport::Fault& report_fault(const Verdict& verdict) {
    return report_.fault.emplace(VerifyReport::Fault{
        .inputs = verdict.sample->label, .problem = verdict.problem, .error = verdict.error});
  }

  const Testbed& testbed_;
  const std::vector<Stage>& stages_;
  Judge& judge_;
  VerifyReport& report_;
};

Judge::Settings settings_for(const ir::Model& model, const FeedArguments& feed,
                             const VerifyArguments& arguments) {
  return {feed.read(Signature(*model.root).inputs), feed.shapes, feed.seed, feed.timeout,
          arguments.tolerance};
}

std::string replay_command(const std::filesystem::path& folder, const SessionOptions& options) {
  std::string command = cat("graft test ", folder.string(), " --pipeline ", options.pipeline);
  for (const auto& plugins : options.plugins) command += cat(" --plugins ", plugins.string());
  return command;
}

}  // namespace

VerifyReport verify(const std::filesystem::path& model, const SessionOptions& options,
                    const FeedArguments& feed, const VerifyArguments& arguments) {
  const std::filesystem::path& folder = arguments.reduced;
  require(folder.empty() || !exists(folder) || (is_directory(folder) && is_empty(folder)),
          folder.string(), " exists already; --reduce needs a new or empty folder");
  const Progress progress("verifying");
  const Testbed testbed(options);
  Compiler compiler(testbed.pipeline(), feed.applied_to(options));
  compiler.read(model);
  const std::vector<Stage> stages = record_stages(compiler);
  const ir::Snapshot& original = stages.front().graph;
  const Judge::Settings settings = settings_for(*original, feed, arguments);
  Judge judge(testbed, *original, settings);

  VerifyReport report;
  for (const Sample& sample : judge.samples()) report.inputs.push_back(sample.label);
  Verifier verifier(testbed, stages, judge, report);
  const double cost = judge.seconds() * static_cast<double>(stages.size());
  const bool checks_each = arguments.checks_each_pass || cost < most_seconds_for_each_pass;
  Verdict verdict = verifier.check_passes(checks_each);
  if (!report.fault) verdict = verifier.check_executors();
  if (!report.fault) judge.require_evidence();

  if (!checks_each && !report.fault && stages.size() > 2)
    report.notes.emplace_back(
        "the reference is slow, so the passes were checked together; "
        "--each-pass checks each");
  report.notes.append_range(judge.notes());
  for (const std::string& op : testbed.ops_without_reference(*original))
    report.notes.push_back(cat("no reference executor runs ", op, ", so its kernel is unchecked"));
  if (!report.fault || folder.empty()) return report;
  try {
    report.reduced = {folder,
                      reduce(testbed, original, verdict, report.fault->nodes, settings, folder),
                      replay_command(folder, options)};
    if (test({folder}, {options.pipeline, options.plugins, options.threads}, [](auto&) {}).failed ==
        0)
      report.notes.emplace_back("the reduced case does not show the fault under `graft test`");
  } catch (const Error& error) {
    report.notes.push_back(cat("the reduced case was not written: ", error.what()));
  }
  return report;
}

}  // namespace graft::cli
