#include <cmath>

#include "commands.h"
#include "files.h"
#include "messages/progress.h"
#include "output.h"
#include "system/system_memory.h"

namespace graft::cli {
namespace {

using Clock = std::chrono::steady_clock;

double seconds(Clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

void summarize(std::vector<double> times, BenchReport& report) {
  std::ranges::sort(times);
  report.runs = times.size();
  report.mean = std::ranges::fold_left(times, 0.0, std::plus()) / times.size();
  const auto at = [&](double fraction) {
    return times[std::lround(fraction * (times.size() - 1))];
  };
  report.percentiles = {
      {"min", at(0)}, {"p50", at(0.5)}, {"p90", at(0.9)}, {"p99", at(0.99)}, {"max", at(1)}};
}

using NodeTimes = std::map<const NodeReport*, BenchReport::NodeTime>;

// An event includes the deeper ones within it, so each one's time is taken off its parent.
void add_own_times(std::vector<TraceEvent>& events, NodeTimes& times) {
  // A device works beside the host, so its time replaces that of the host's waiting for it.
  const auto is_on_device = [](const TraceEvent& event) {
    return event.kind == TraceEvent::Kind::device;
  };
  for (const TraceEvent& event : events)
    if (is_on_device(event)) times[event.node].seconds += seconds(event.duration);
  const bool has_device = std::erase_if(events, is_on_device) > 0;
  std::sort(events.begin(), events.end(), [](const TraceEvent& a, const TraceEvent& b) {
    return std::tie(a.start, a.depth) < std::tie(b.start, b.depth);
  });
  std::vector<const TraceEvent*> open;
  for (const TraceEvent& event : events) {
    while (!open.empty() && (open.back()->depth >= event.depth ||
                             open.back()->start + open.back()->duration < event.start))
      open.pop_back();
    if (!open.empty()) times[open.back()->node].seconds -= seconds(event.duration);
    if (!has_device || event.kind != TraceEvent::Kind::wait)
      times[event.node].seconds += seconds(event.duration);
    times[event.node].calls += event.kind == TraceEvent::Kind::kernel;
    open.push_back(&event);
  }
}

std::vector<BenchReport::NodeTime> profile(const Feed& feed, const BenchArguments& arguments) {
  NodeTimes times;
  std::vector<TraceEvent> events;
  const size_t runs = time_calls(arguments, [&] {
                        events.clear();
                        feed.run(&events);
                        add_own_times(events, times);
                      }).size();

  std::vector<BenchReport::NodeTime> rows;
  rows.reserve(times.size());
  for (const auto& [node, total] : times)
    rows.push_back({*node, total.seconds / runs, total.calls / runs});
  std::sort(rows.begin(), rows.end(),
            [](const auto& a, const auto& b) { return a.seconds > b.seconds; });
  return rows;
}

}  // namespace

std::vector<double> time_calls(const BenchArguments& arguments, const std::function<void()>& body) {
  std::vector<double> times;
  Progress progress("run", arguments.runs);
  const auto first = Clock::now();
  do {
    progress.begin_step();
    const auto start = Clock::now();
    body();
    times.push_back(seconds(Clock::now() - start));
  } while (arguments.runs ? times.size() < arguments.runs
                          : seconds(Clock::now() - first) < arguments.seconds);
  return times;
}

BenchReport bench(const std::filesystem::path& model, const SessionOptions& options,
                  const FeedArguments& feed_arguments, const BenchArguments& arguments) {
  BenchReport report;
  const auto load_start = Clock::now();
  const Session session(model, feed_arguments.applied_to(options));
  report.load = seconds(Clock::now() - load_start);

  Feed feed(session, feed_arguments);
  report.first_result = report.load + feed.start().seconds;
  const Progress progress("timing");
  const auto run_once = [&] { feed.run(); };
  time_calls({.seconds = std::min(arguments.seconds / 10, 0.2)}, run_once);  // Warms the caches.
  // Before the timings, which take memory of their own.
  report.peak_memory = peak_memory();
  summarize(time_calls(arguments, run_once), report);

  // Tracing slows a run, so these have runs of their own.
  if (arguments.profile) report.profile = profile(feed, arguments);
  if (!arguments.trace.empty()) {
    std::vector<TraceEvent> events;
    feed.run(&events);
    write_file(arguments.trace, {trace_json(events)});
  }
  return report;
}

}  // namespace graft::cli
