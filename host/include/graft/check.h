// The contract test of an executor: on the nodes that it claims, it agrees with `generic`.
#pragma once

#include <graft/session.h>

#include <functional>

namespace graft {

struct CheckOptions {
  std::string executor;          // Empty for the pipeline's first.
  std::vector<std::string> ops;  // Empty for all that have samples.
  size_t graphs = 16;            // Drawn from each sample.
  uint64_t seed = 0;
};

struct CheckReport {
  struct Failure {
    std::string error;
    std::string graph;                // In the text form.
    std::vector<std::string> shapes;  // As for --shape; none if the graph did not load.
  };
  struct Op {
    std::string name;
    size_t graphs = 0;               // Those in which the executor ran a node.
    size_t runs = 0;                 // Those compared.
    std::optional<Failure> failure;  // The first, which ends the op's check.
  };
  std::string executor;
  std::vector<Op> ops;  // Only those that it claimed.
  size_t failed = 0;
};

// The shipped pipeline that has the executor's name, or else "default".
std::string home_pipeline(const std::string& executor);

// Uses the pipeline of `session`, with the executor first. Fails if nothing could be compared.
CheckReport check_executor(const SessionOptions& session, const CheckOptions& options,
                           const std::function<void(const CheckReport::Op&)>& on_op);

}  // namespace graft
