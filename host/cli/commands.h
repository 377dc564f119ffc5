// The commands that run a model. Each takes its arguments and returns a report to print.
#pragma once

#include <graft/optimize.h>

#include <functional>

#include "feed.h"

namespace graft::cli {

struct RunReport {
  struct Output {
    std::string name;
    Array array;
    std::filesystem::path file;  // Empty if it was not written.
  };
  std::vector<Output> outputs;
};

// Writes no files if `output_folder` is empty.
RunReport run(const std::filesystem::path& model, const SessionOptions& options,
              const FeedArguments& feed_arguments, const std::filesystem::path& output_folder);

struct BenchArguments {
  double seconds = 2;
  size_t runs = 0;  // If not 0, it stands in for `seconds`.
  bool profile = false;
  std::filesystem::path trace;
};

// Times are in seconds.
struct BenchReport {
  struct NodeTime {
    NodeReport node;
    double seconds = 0;  // In one run, without the nodes of its subgraphs.
    double calls = 0;    // In one run.
  };
  double load = 0;
  double first_result = 0;  // From the start of the load.
  size_t runs = 0;
  double mean = 0;
  std::vector<std::pair<std::string, double>> percentiles;
  size_t peak_memory = 0;         // In bytes, of the whole process.
  std::vector<NodeTime> profile;  // The slowest first.
};

// Calls `body` as often as the arguments say, and returns the time of each call.
std::vector<double> time_calls(const BenchArguments& arguments, const std::function<void()>& body);

BenchReport bench(const std::filesystem::path& model, const SessionOptions& options,
                  const FeedArguments& feed_arguments, const BenchArguments& arguments);

struct ProjectReport {
  std::filesystem::path folder;
  std::vector<std::filesystem::path> files;
};

// Overwrites nothing. An empty `folder` stands for the library's name.
ProjectReport new_project(const std::string& kind, const std::string& name,
                          const std::filesystem::path& folder);

struct TestReport {
  struct Case {
    std::filesystem::path folder;
    std::optional<std::string> failure;
  };
  std::vector<Case> cases;
  size_t passed = 0;
  size_t failed = 0;
};

TestReport test(const std::vector<std::filesystem::path>& folders, const SessionOptions& options,
                const std::function<void(const TestReport::Case&)>& on_case);

struct PassDiff {
  std::string pass;
  std::map<std::string, size_t> rewrites;
  std::string diff;
};

// For `graft inspect --diff`.
std::vector<PassDiff> pass_diffs(const std::filesystem::path& model, const SessionOptions& options,
                                 const std::string& after);

struct ViewReport {
  std::filesystem::path file;
  size_t stages = 0;
  std::string why_not_timed;  // Empty unless the model failed to run.
};

// Unless it `runs` the model, the page has no times.
ViewReport view(const std::filesystem::path& model, const std::filesystem::path& file,
                const SessionOptions& options, const FeedArguments& feed, bool runs);

OptimizeReport opt(const std::filesystem::path& model, const std::filesystem::path& output,
                   const SessionOptions& options, const FeedArguments& feed_arguments, bool verify);

}  // namespace graft::cli
