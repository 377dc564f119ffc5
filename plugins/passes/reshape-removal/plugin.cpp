// %r = Reshape(%x: f32[2,3], [6])
// %y = Relu(%r)                     =>   %y = Relu(%x as [6])
#include "common/reshapes.h"

namespace graft {
namespace {

bool is_static_reshape(Node node) {
  if (!node.is("Reshape") && !node.is("Flatten") && !node.is("Squeeze") && !node.is("Unsqueeze"))
    return false;
  const auto is_static_and_plain = [](Value value) {
    return value.type().is_static() && value.layout().empty();
  };
  // A computed shape or a control input could be dead, and the output with it.
  return node.fault().empty() && node.control_inputs().empty() &&
         (!node.input(1) || node.input(1).constant()) && is_static_and_plain(node.input(0)) &&
         is_static_and_plain(node.output());
}

// A Reshape that only results read would come straight back, unless it ends a chain.
bool is_worth_removing(Node node) {
  const std::vector<Use> uses = node.output().uses();
  return node.expected_shape(0) ||
         std::ranges::any_of(uses, [](const Use& use) { return bool{use.node}; });
}

void remove_reshapes(const PassRun& run) {
  for (const Graph graph : run.graph().with_subgraphs()) {
    // A pinned node's body is as its executor agreed to run it.
    if (graph.parent() && !graph.parent().executor().empty()) continue;
    for (const Node node : graph.nodes()) {
      if (node.is_erased() || !is_static_reshape(node) || !is_worth_removing(node)) continue;
      run.rewrite(std::string(node.op()), graph, [node](Rewriter& rewriter) {
        replace_across_shapes(rewriter, node.output(), node.input(0));
        return true;
      });
    }
  }
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::Pass{.name = "reshape-removal",
                           .summary = "Turns static Reshapes into shapes that inputs declare",
                           .run = graft::remove_reshapes,
                           .destroys = {"edges-agree"}});
}
