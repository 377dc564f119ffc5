#include "common/patterns.h"

namespace graft {
namespace {

// If(true, x) then else  =>  then(x)
bool inline_branch(Rewriter& rewriter, Node node) {
  const auto condition = node.input(0).type().integers();
  if (!condition || condition->size() != 1) return false;

  std::vector<Value> operands = node.inputs();
  operands.erase(operands.begin());
  const Graph taken = node.subgraph(condition->front() != 0 ? 0 : 1);
  Rewriter::replace(node, rewriter.inline_graph(taken, operands));
  return true;
}

void inline_branches(const PassRun& run) {
  if (!has_dead_values(run.graph())) run.apply({{"If", inline_branch}});
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "inline-branches",
       .summary = "Replaces an If whose condition is known with the branch that it takes",
       .run = graft::inline_branches}));
}
