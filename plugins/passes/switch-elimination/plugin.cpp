#include <unordered_set>

#include "common/dataflow.h"
#include "common/liveness.h"
#include "common/patterns.h"

namespace graft {
namespace {

// The output that a Switch's data takes in every run; false for any other node.
Value taken_side(Node node) {
  if (!node.is("Switch") || !node.fault().empty()) return {};
  const auto integers = node.input(1).type().integers();
  return integers ? node.output(integers->at(0) != 0 ? 1 : 0) : Value();
}

bool is_never_taken(Value value) {
  const Value taken = taken_side(value.producer());
  return taken && taken != value;
}

// no, yes = Switch(x, true); Merge(f(no), g(yes))  =>  Merge(_, g(x))
bool resolve_switches(const PassRun& run, Graph graph) {
  if (std::ranges::none_of(graph.nodes(), [](Node node) { return !!taken_side(node); }))
    return false;
  bool changed = DeadCode{.is_source = is_never_taken}.remove(run, graph);
  const Waiters waiters(graph);
  for (const Node node : graph.nodes()) {
    const Value taken = node.is_erased() ? Value() : taken_side(node);
    if (!taken || node.output(1 - taken.index()).use_count() > 0) continue;
    changed |= run.rewrite("Switch", graph, [&](Rewriter& rewriter) {
      // A predicate with a known value may still be dead.
      std::vector<Node> controls = node.control_inputs();
      wait_for(rewriter, node.input(1), controls);
      const Value data = after(rewriter, node.input(0), controls);
      Rewriter::replace(taken, data);
      waiters.redirect(rewriter, node, data);
      Rewriter::erase(node);
      return true;
    });
  }
  return changed;
}

// Whether running the node might matter for more than its outputs.
bool has_effects(Node node) {
  const std::vector<Graph> subgraphs = node.subgraphs();
  for (const Graph subgraph : subgraphs)
    if (std::ranges::any_of(subgraph.nodes(), has_effects)) return true;
  return subgraphs.empty() && !node.is("NoOp") &&
         !node.has_trait(GRAFT_TRAIT_PURE | GRAFT_TRAIT_MAKES_DEAD | GRAFT_TRAIT_ACCEPTS_DEAD);
}

// TensorFlow ties every constant to its branch, which hides weights and shapes from other passes.
// Mul(yes, Identity(2) after(Identity(yes)))  =>  Mul(yes, 2)
class Ungater {
 public:
  Ungater(const PassRun& run, Liveness& liveness) : run_(run), liveness_(liveness) {}

  void visit(Node node) {
    const auto follows_effects = [&](Node earlier) { return after_effects_.contains(earlier); };
    if (has_effects(node) || std::ranges::any_of(predecessors(node), follows_effects))
      after_effects_.insert(node);
    run_.rewrite("implied guard", node.graph(), [&](Rewriter& rewriter) {
      const bool has_read = read_constants_directly(rewriter, node);
      const std::vector<Node> controls = needed_controls(node);
      if (!has_read && controls == node.control_inputs()) return false;
      Builder::set_control_inputs(node, controls);
      return true;
    });
  }

 private:
  Guards guards_of_inputs(Node node, size_t except = SIZE_MAX) {
    Guards guards;
    for (size_t i = 0; i < node.input_count(); ++i)
      if (i != except) guards.add(liveness_.of(node.input(i)));
    return guards;
  }

  bool read_constants_directly(const Rewriter& rewriter, Node node) {
    if (node.has_trait(GRAFT_TRAIT_ACCEPTS_DEAD)) return false;
    bool changed = false;
    for (size_t i = 0; i < node.input_count(); ++i) {
      const Value input = node.input(i);
      if (!input || !liveness_.may_be_dead(input) || after_effects_.contains(input.producer()))
        continue;
      Value source = input;
      while (const Value earlier = forwarded(source)) source = earlier;
      if (!source.constant() || !guards_of_inputs(node, i).imply(liveness_.of(input))) continue;
      rewriter.set_use({node, i}, source);
      changed = true;
    }
    return changed;
  }

  std::vector<Node> needed_controls(Node node) {
    std::vector<Node> controls = node.control_inputs();
    std::erase_if(controls, [&](Node control) {
      return !after_effects_.contains(control) &&
             (node.has_trait(GRAFT_TRAIT_ACCEPTS_DEAD) ||
              guards_of_inputs(node).imply(liveness_.of(control)));
    });
    return controls;
  }

  const PassRun& run_;
  Liveness& liveness_;
  std::unordered_set<Node> after_effects_;  // The nodes that have effects, and all downstream.
};

bool is_gated(Node node) { return node.is("Switch") || !node.control_inputs().empty(); }

void switch_elimination(const PassRun& run) {
  // Resolving one Switch can show the predicate of another.
  for (bool changed = true; changed;) {
    changed = false;
    for (const Graph graph : inner_graphs_first(run.graph()))
      changed |= resolve_switches(run, graph);
    if (changed) run.infer_types();
  }

  Liveness liveness(run.graph());
  Ungater ungater(run, liveness);
  for (const Graph graph : inner_graphs_first(run.graph())) {
    const std::vector<Node> nodes = graph.nodes();
    if (std::ranges::none_of(nodes, is_gated)) continue;
    for (const Node node : nodes) ungater.visit(node);
  }
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "switch-elimination",
       .summary = "Resolves each Switch whose predicate is known, and drops needless guards",
       .run = graft::switch_elimination}));
}
