#include "watch.h"

#include <csignal>
#include <iomanip>
#include <set>
#include <sstream>
#include <thread>

#include "checkpoints.h"
#include "commands.h"
#include "ir/diff.h"
#include "messages/activity.h"
#include "pipeline/description.h"
#include "session/signature.h"
#include "verify/judge.h"
#include "watched_files.h"
#include "worker.h"

namespace graft::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Paths = WatchedFiles::Paths;

constexpr auto poll_interval = 10ms;
// A library looks broken while it is linked, so a failure counts once the files rest for this long.
constexpr auto failure_delay = 200ms;
constexpr double timing_seconds = 0.2;

// What outlives a worker that crashes.
struct Memory {
  size_t rounds = 0;
  WatchedFiles inputs, sources;
  std::string graph;  // The last good one, as text.
  double seconds = 0;

  static Memory recall() {
    Memory memory;
    std::istringstream(last_note()) >> memory.rounds >> memory.seconds >>
        std::quoted(memory.graph) >> memory.inputs >> memory.sources;
    return memory;
  }

  void save() const {
    std::ostringstream note;
    note << rounds << ' ' << seconds << ' ' << std::quoted(graph) << inputs << ' ' << sources;
    leave_note(note.str());
  }
};

// The inputs, and what the graph as it was read makes of them.
struct Reference {
  Reference(Testbed bed, ir::Snapshot read, const FeedArguments& feed)
      : testbed(std::move(bed)),
        graph(std::move(read)),
        judge(testbed, *graph,
              {feed.read(Signature(*graph->root).inputs), feed.shapes, feed.seed, feed.timeout}) {}

  Testbed testbed;
  ir::Snapshot graph;
  Judge judge;
};

class Watcher {
 public:
  Watcher(const fs::path& model, const SessionOptions& options, FeedArguments feed_arguments,
          WatchArguments arguments, WatchListener listener)
      : model_(model),
        options_(feed_arguments.applied_to(options)),
        feed_arguments_(std::move(feed_arguments)),
        arguments_(std::move(arguments)),
        listener_(std::move(listener)),
        checkpoints_(model, options_) {
    if (arguments_.sources.empty())
      arguments_.sources.push_back(fs::absolute(options_.pipeline).parent_path());
  }

  [[noreturn]] void run() {
    locate_inputs();
    if (memory_.rounds == 0) {
      memory_.sources.add(sources());
      if (!arguments_.build.empty()) build();
      memory_.inputs.take_changes(inputs());
      try_round();
    }
    while (true) {
      const auto start = Clock::now();
      const bool needs_build = !memory_.sources.take_changes(sources()).empty();
      const auto search_time = Clock::now() - start;
      if (needs_build) build();
      if (!changed_.empty() || notices_change()) {
        try_round();
      } else {
        std::this_thread::sleep_for(poll_interval + 10 * search_time);
      }
    }
  }

 private:
  void locate_inputs() {
    pipeline_files_ = {options_.pipeline};  // Though it be missing.
    try {
      const Paths named = read_description(options_.pipeline, &pipeline_files_).plugin_paths;
      plugin_folders_ = options_.plugins;
      plugin_folders_.append_range(named);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the round meets the same error.
    }
  }

  Paths inputs() const {
    Paths files = pipeline_files_;
    files.push_back(model_);
    for (const auto& [name, file] : Loader(plugin_folders_).library_files()) files.push_back(file);
    return files;
  }

  Paths sources() const {
    Paths files;
    if (arguments_.build.empty()) return files;
    for (const fs::path& folder : arguments_.sources) files.append_range(sources_in(folder));
    return files;
  }

  bool notices_change() {
    const Paths changed = memory_.inputs.take_changes(inputs());
    for (const fs::path& file : changed) changed_.insert(file.lexically_normal());
    return !changed.empty();
  }

  void build() {
    std::this_thread::sleep_for(poll_interval);  // An editor saves a file in several steps.
    memory_.sources.take_changes(sources());
    // NOLINTNEXTLINE(bugprone-command-processor): the user gave this command, for a shell.
    if (std::system(cat("exec >&2 </dev/null\n", arguments_.build).c_str()) != 0)
      listener_.failed("the build failed");
  }

  void try_round() {
    const auto start = Clock::now();
    do std::this_thread::sleep_for(poll_interval);
    while (notices_change());
    locate_inputs();
    memory_.inputs.add(inputs());
    ++memory_.rounds;
    memory_.save();
    try {
      play_round(start);
    } catch (const UsageError&) {
      throw;
    } catch (const std::exception& error) {
      for (const auto end = Clock::now() + failure_delay; Clock::now() < end;) {
        if (notices_change()) return;
        std::this_thread::sleep_for(poll_interval);
      }
      listener_.failed(error.what());
    }
    changed_.clear();
  }

  void play_round(Clock::time_point start) {
    const Testbed testbed(options_);
    const auto [graph, first_pass] = checkpoints_.compile(testbed.pipeline());
    for (const FileStamp& file : checkpoints_.model_files()) memory_.inputs.add({file.path()});

    std::string text = ir::comparable_text(*graph);
    SwapReport report{{changed_.begin(), changed_.end()}, first_pass};
    report.nodes = ir::all_nodes(*graph).size();
    if (!memory_.graph.empty()) report.diff = ir::diff(memory_.graph, text);
    report.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    listener_.swapped(report);
    memory_.graph = std::move(text);
    memory_.save();

    const TrialReport trial = try_out(testbed.as_it_is(*graph), judge(testbed));
    memory_.seconds = trial.seconds;
    memory_.save();
    listener_.tried(trial);
  }

  Judge& judge(const Testbed& testbed) {
    const Activity activity("running the reference");
    if (!reference_ || reference_->graph != checkpoints_.as_read())
      reference_.emplace(testbed, checkpoints_.as_read(), feed_arguments_);
    return reference_->judge;
  }

  TrialReport try_out(const Runnable& run, Judge& judge) const {
    const Verdict verdict = judge([&] { return run; });
    require(verdict.kind != Verdict::fails, verdict.problem);
    judge.require_evidence();
    std::vector<double> times = time_calls({.seconds = timing_seconds}, [&] {
      run(judge.samples().front().inputs, feed_arguments_.timeout);
    });
    std::ranges::sort(times);
    return {verdict.problem, judge.notes(), times[times.size() / 2], memory_.seconds};
  }

  fs::path model_;
  SessionOptions options_;
  FeedArguments feed_arguments_;
  WatchArguments arguments_;
  WatchListener listener_;

  Memory memory_ = Memory::recall();
  Paths pipeline_files_, plugin_folders_;
  std::set<fs::path> changed_;  // Since the last round that was reported.
  Checkpoints checkpoints_;
  std::optional<Reference> reference_;
};

}  // namespace

int watch(const fs::path& model, const SessionOptions& options, const FeedArguments& feed_arguments,
          const WatchArguments& arguments, const WatchListener& listener) {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { std::_Exit(0); });
  const auto work = [&]() -> int {
    Watcher(model, options, feed_arguments, arguments, listener).run();
  };
  for (size_t rounds = 0;;) {
    try {
      return in_worker(feed_arguments.timeout, work);
    } catch (const WorkerLost& error) {
      // One that is lost outside a round would be lost again at once.
      if (const size_t before = std::exchange(rounds, Memory::recall().rounds); rounds == before)
        throw;
      listener.failed(error.what());
    }
  }
}

}  // namespace graft::cli
