// Simplifying a model into a file that any runtime loads. Failures are graft::Error.
#pragma once

#include <graft/session.h>

namespace graft {

struct OptimizeOptions {
  SessionOptions session{.pipeline = "export"};
  std::map<std::string, Sizes> shapes;  // Inputs whose dimensions become fixed.

  bool verify = true;
  std::map<std::string, Array> inputs;  // To compare on; the others are random.
  uint64_t seed = 0;
  double timeout = 30;  // Seconds for all the runs of the original.
};

struct OptimizeReport {
  struct File {
    std::map<std::string, size_t> ops;  // Nodes by op, in subgraphs too; constants do not count.
    uintmax_t bytes = 0;                // With any external data.
  };
  File before, after;
  std::vector<std::filesystem::path> written;  // The model first.
  size_t compared_runs = 0;
  std::string why_not_compared;  // Empty unless there were none.
};

// Writes nothing unless it succeeds, and fails if the result differs from the original's.
// `output` may be `model`.
OptimizeReport optimize(const std::filesystem::path& model, const std::filesystem::path& output,
                        const OptimizeOptions& options = {});

}  // namespace graft
