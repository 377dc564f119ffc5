// A model's way through the pipeline, kept for the commands that look back on it.
#pragma once

#include "compiler/compiler.h"
#include "ir/copy.h"

namespace graft::cli {

// The graph after one run of a pass that changed it.
struct Stage {
  const Configured<GraftPass>* pass = nullptr;  // Null for the graph as it was read.
  ir::Snapshot graph;
  std::map<std::string, size_t> rewrites;  // By rule.
  std::vector<size_t> node_ids;            // For all_nodes(); a node has the same in every stage.

  std::string name() const { return pass ? pass->part->part.name : "(as read)"; }
};

// Runs the passes as Compiler::run_passes does. The stages must not outlive the compiler.
std::vector<Stage> record_stages(Compiler& compiler, const std::string& after = {});

}  // namespace graft::cli
