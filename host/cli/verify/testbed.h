// Runs a graph from any point of a pipeline, on the reference executors or on the pipeline's own.
#pragma once

#include <set>

#include "compiler/compiler.h"
#include "ir/copy.h"

namespace graft::cli {

// Takes the inputs, and the seconds that a loop may last.
using Runnable = std::function<std::vector<Array>(const std::vector<Array>&, double timeout)>;

class Testbed {
 public:
  explicit Testbed(const SessionOptions& options);

  const Pipeline& pipeline() const { return pipeline_; }

  // The nodes of a finished graph that other executors than the reference's run, a group as one.
  struct Claim {
    size_t place;  // Among all_nodes().
    std::string executor;
  };
  std::vector<Claim> claims(const ir::Model& graph) const;
  // The ops that only such an executor runs, so that it has to be its own reference.
  std::set<std::string> ops_without_reference(const ir::Model& graph) const;

  // All but the `kept` nodes run on the reference executors.
  Runnable on_reference(const ir::Model& graph, std::span<const Claim> kept = {}) const;
  // A finished graph, as a session would run it.
  Runnable as_it_is(const ir::Model& graph) const;

 private:
  std::unique_ptr<Compiler> hand_over(const ir::Model& graph, std::span<const Claim> kept) const;
  std::vector<Claim> claims_in(const Compiler& compiler) const;

  size_t threads_;
  Pipeline pipeline_;
  Pipeline reference_;  // With the other's ops, and its executors last.
  std::set<std::string> trusted_;
};

}  // namespace graft::cli
