#include "common/liveness.h"
#include "common/patterns.h"
#include "common/truth.h"

namespace graft {
namespace {

bool inline_branch(const Rewriter& rewriter, Node node, size_t branch) {
  std::vector<Value> operands = node.inputs();
  operands.erase(operands.begin());
  Rewriter::replace(node, rewriter.inline_graph(node.subgraph(branch), operands));
  return true;
}

// If(true, x) then else  =>  then(x)
bool inline_if(Rewriter& rewriter, Node node) {
  const auto truth = known_truth(node.input(0).type());
  return truth && inline_branch(rewriter, node, *truth ? 0 : 1);
}

// Case(1, x) first second third  =>  second(x)
bool inline_case(Rewriter& rewriter, Node node) {
  const auto index = node.input(0).type().integers();
  return index && inline_branch(rewriter, node, branch_at(index->at(0), node.subgraphs().size()));
}

void inline_branches(const PassRun& run) {
  Liveness liveness(run.graph());
  run.apply(
      {liveness.only_if_live({"If", inline_if}), liveness.only_if_live({"Case", inline_case})});
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "inline-branches",
       .summary = "Replaces an If or a Case whose condition is known with the branch that it takes",
       .run = graft::inline_branches}));
}
