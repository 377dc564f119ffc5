// `graft watch`: compiles, checks and times a model again whenever what it depends on changes.
#pragma once

#include <functional>

#include "feed.h"

namespace graft::cli {

struct WatchArguments {
  std::string build;                           // A shell command; empty for none.
  std::vector<std::filesystem::path> sources;  // By default, the pipeline file's folder.
};

// The first half of a round. Times are in seconds.
struct SwapReport {
  std::vector<std::filesystem::path> changed;  // Empty in the first round.
  std::string first_pass;                      // Where it resumed; empty if no pass was affected.
  double seconds = 0;                          // From seeing the change to having the diff.
  size_t nodes = 0;
  std::optional<std::string> diff;  // From the last good graph, if there is one.
};

// The second half.
struct TrialReport {
  std::string difference;  // From the reference; empty if there is none.
  std::vector<std::string> notes;
  double seconds = 0;         // Of the median run.
  double seconds_before = 0;  // With the last good graph; 0 if there is none.
};

struct WatchListener {
  std::function<void(const SwapReport&)> swapped;
  std::function<void(const TrialReport&)> tried;
  std::function<void(const std::string& error)> failed;
};

// Goes on until it is interrupted. Returns an exit status.
int watch(const std::filesystem::path& model, const SessionOptions& options,
          const FeedArguments& feed_arguments, const WatchArguments& arguments,
          const WatchListener& listener);

}  // namespace graft::cli
