// `graft verify`: which rewrite, or which kernel, changes a model's results.
#pragma once

#include "feed.h"

namespace graft::cli {

struct VerifyArguments {
  bool checks_each_pass = false;  // Even where the reference is slow.
  std::optional<double>
      tolerance;                  // Of an output's largest element; by default it suits the types.
  std::filesystem::path reduced;  // The folder to write, if any.
};

struct VerifyReport {
  struct Check {
    std::string name;
    size_t count = 0;  // Of a pass's rewrites, or of an executor's nodes.
    std::string result = "not run";
  };

  struct Fault {
    std::string pass, rule;          // Both empty for a kernel's.
    size_t rewrite = 0;              // From 1, in the run of the pass; 0 if it only changed types.
    std::string executor, op;        // Both empty for a rewrite's.
    std::vector<std::string> nodes;  // The user's.
    std::string text;                // A diff, or the kernel's node.
    std::string inputs;              // Those that show it.
    std::string problem;
    std::optional<double> error;  // Relative, as a root mean square; none if the run failed.
  };

  struct Reduced {
    std::filesystem::path folder;
    size_t nodes = 0;
    std::string replay;  // A command.
  };

  std::vector<std::string> inputs;  // One line for each set.
  std::vector<Check> passes;        // The runs that changed the graph.
  std::vector<Check> executors;     // All but the reference's own.
  std::vector<std::string> notes;
  std::optional<Fault> fault;
  std::optional<Reduced> reduced;
};

// Fails if it can compare nothing.
VerifyReport verify(const std::filesystem::path& model, const SessionOptions& options,
                    const FeedArguments& feed, const VerifyArguments& arguments);

}  // namespace graft::cli
