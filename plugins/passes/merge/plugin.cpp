// An omitted input of a Merge is one that can never be live.
#include "common/dataflow.h"
#include "common/liveness.h"
#include "common/patterns.h"

namespace graft {
namespace {

struct LiveInputs {
  std::vector<Value> values;
  std::vector<int64_t> slots;  // As first numbered.
};

LiveInputs live_inputs(Node merge) {
  const Ints slots = merge.ints("slots");
  LiveInputs live;
  for (size_t i = 0; i < merge.input_count(); ++i) {
    if (!merge.input(i)) continue;
    live.values.push_back(merge.input(i));
    live.slots.push_back(slots.empty() ? static_cast<int64_t>(i) : slots[i]);
  }
  return live;
}

// Merge(a, _, c)  =>  Merge(a, c) {slots = [0, 2]}
std::vector<Value> narrow(const Rewriter& rewriter, Node merge, const LiveInputs& live) {
  NodeSpec spec = rewriter.spec_of(merge);
  spec.inputs = live.values;
  spec.attributes.set({"slots", Ints(live.slots)});
  return rewriter.add(spec).outputs();
}

Value without_own_copy(const Rewriter& rewriter, Value input) {
  const Node copy = private_producer(input, "Copy");
  if (!copy || !copy.flag("for_merge")) return input;
  return after(rewriter, copy.input(0), copy.control_inputs());
}

// y, slot = Merge(_, b)  =>  y = b; slot = 1
std::vector<Value> bypass(const Rewriter& rewriter, Node merge, const LiveInputs& live,
                          Liveness& liveness) {
  // A dead control input does not kill a Merge, so it must not kill what takes the Merge's place.
  std::vector<Node> controls = merge.control_inputs();
  if (std::ranges::any_of(controls, [&](Node node) { return liveness.may_be_dead(node); }))
    controls = {rewriter.add({.op = "ControlTrigger", .control_inputs = controls})};
  const Value value = after(rewriter, without_own_copy(rewriter, live.values[0]), controls);

  if (liveness.may_be_dead(value)) {
    controls.clear();
    wait_for(rewriter, value, controls);
  }
  return {value, after(rewriter, rewriter.scalar(static_cast<int32_t>(live.slots[0])), controls)};
}

bool resolve_merges(const PassRun& run, Graph graph, Liveness& liveness) {
  bool changed = DeadCode{.passes_merges = true}.remove(run, graph);
  const Waiters waiters(graph);
  for (const Node merge : graph.nodes()) {
    if (!merge.is("Merge") || merge.is_erased() || !merge.fault().empty()) continue;
    const LiveInputs live = live_inputs(merge);
    const size_t count = live.values.size();
    const bool is_single = count == 1 && !is_back_edge(live.values[0]);
    if (!is_single && (count < 2 || count == merge.input_count())) continue;

    changed |= run.rewrite(is_single ? "bypass" : "narrow", graph, [&](Rewriter& rewriter) {
      const std::vector<Value> outputs =
          is_single ? bypass(rewriter, merge, live, liveness) : narrow(rewriter, merge, live);
      Rewriter::replace(merge, outputs);
      waiters.redirect(rewriter, merge, outputs[0]);
      Rewriter::erase(merge);
      return true;
    });
  }
  return changed;
}

void merge(const PassRun& run) {
  if (!has_dead_values(run.graph())) return;
  Liveness liveness(run.graph());
  bool changed = false;
  for (const Graph graph : inner_graphs_first(run.graph()))
    changed |= resolve_merges(run, graph, liveness);
  if (changed) run.infer_types();
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "merge",
       .summary = "Narrows, bypasses or removes each Merge that has inputs which are never live",
       .run = graft::merge}));
}
