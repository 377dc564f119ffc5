// Turns each frame into a While, from the innermost outwards.
#include "common/liveness.h"
#include "common/patterns.h"
#include "frame.h"

namespace graft::loops {
namespace {

// What the While reads and waits for. A dead Enter thus makes all of the loop dead.
struct Operands {
  explicit Operands(const Frame& frame) {
    for (const Frame::Variable& variable : frame.variables) {
      inside.push_back(variable.merge.output());
      outside.push_back(variable.enter.input(0));
    }
    for (const Node node : frame.nodes) {
      for (const Node control : node.control_inputs())
        if (!frame.contains(control) && !std::ranges::contains(controls, control))
          controls.push_back(control);
      if (node.is("Enter")) {
        if (node.flag("is_constant") || node.output().use_count() == 0)
          add_invariant(node.output(), node.input(0));
        continue;
      }
      // What follows from constants alone lies in no frame.
      for (const Value input : node.inputs())
        if (input && !input.constant() && !frame.contains(input.producer()))
          add_invariant(input, input);
    }
  }

  void add_invariant(Value inner, Value outer) {
    if (std::ranges::contains(inside, inner)) return;
    inside.push_back(inner);
    outside.push_back(outer);
  }

  std::vector<Value> inside;  // What each is to the frame's nodes.
  std::vector<Value> outside;
  std::vector<Node> controls;
};

// Copies into a subgraph the part of a frame that some of its nodes need.
class Extractor {
 public:
  Extractor(const Builder& outer, const Frame& frame, const Operands& operands)
      : builder_(outer.subgraph()), frame_(frame) {
    for (const Value value : operands.inside)
      copies_[value] = builder_.argument(value.type(), value.name());
  }

  Graph condition() {
    const auto needed = needed_by({frame_.condition});
    for (const Node node : frame_.nodes)
      if (needed.contains(node)) copy(node);
    builder_.result(copy_of(frame_.condition.output()));
    return builder_.graph();
  }

  Graph body() {
    copies_[frame_.condition.output()] = builder_.scalar(true);
    std::vector<Node> ends;
    ends.reserve(frame_.variables.size());
    for (const Frame::Variable& variable : frame_.variables) ends.push_back(variable.next);
    const auto needed = needed_by(ends);
    for (const Node node : frame_.nodes)
      if (needed.contains(node)) copy(node);
    for (const Node end : ends) builder_.result(copy_of(end.output()));
    return builder_.graph();
  }

 private:
  std::unordered_set<Node> needed_by(std::vector<Node> pending) const {
    std::unordered_set<Node> needed;
    while (!pending.empty()) {
      const Node node = pending.back();
      pending.pop_back();
      const bool is_given = node.is("Enter") || copies_.contains(node.output());
      if (!frame_.contains(node) || is_given || !needed.insert(node).second) continue;
      pending.append_range(predecessors(node));
    }
    return needed;
  }

  Value copy_of(Value value) const {
    return !value || value.constant() ? value : copies_.at(value);
  }

  void copy(Node node) {
    std::vector<Node> controls;
    for (const Node control : node.control_inputs()) {
      if (twins_.contains(control)) {
        controls.push_back(twins_.at(control));
      } else if (frame_.contains(control) && copies_.contains(control.outputs().back())) {
        wait_for(builder_, copies_.at(control.outputs().back()), controls);
      }
    }
    // Within one iteration, these only hand their input on.
    if (is_loop_switch(node) || node.is("LoopCond") || node.is("NextIteration")) {
      copies_[node.outputs().back()] = after(builder_, copy_of(node.input(0)), controls);
      return;
    }
    NodeSpec spec = builder_.spec_of(node);
    for (Value& input : spec.inputs) input = copy_of(input);
    spec.control_inputs = std::move(controls);
    const Node twin = twins_[node] = builder_.add(spec);
    for (const Value output : node.outputs())
      Builder::copy_labels(output, copies_[output] = twin.output(output.index()));
  }

  Builder builder_;
  const Frame& frame_;
  std::unordered_map<Value, Value> copies_;
  std::unordered_map<Node, Node> twins_;
};

void replace_with_while(const Rewriter& rewriter, const Frame& frame, const std::string& name,
                        const Waiters& waiters) {
  const Operands operands(frame);
  const Node loop = rewriter.add({.op = "While",
                                  .inputs = operands.outside,
                                  .attributes = {{"num_carried", frame.variables.size()}},
                                  .output_count = frame.variables.size(),
                                  .subgraphs = {Extractor(rewriter, frame, operands).condition(),
                                                Extractor(rewriter, frame, operands).body()},
                                  .control_inputs = operands.controls,
                                  .name = name,
                                  .origin = frame.condition});
  for (const auto& [exit, variable] : frame.exits) {
    Rewriter::replace(exit, loop.output(variable));
    waiters.redirect(rewriter, exit, loop.output(variable));
  }
  erase_together(rewriter, frame.nodes);
}

Node find_enter(Graph graph, std::optional<std::string_view> name = {}) {
  for (const Node node : graph.nodes())
    if (node.is("Enter") && (!name || node.text("frame_name") == *name)) return node;
  return {};
}

// Structures one of the innermost frames within the one that `enter` starts, or that one itself.
void structure_innermost(const PassRun& run, Node enter) {
  constexpr size_t deepest_nesting = 64;  // The host's limit, met here before any work.
  const Graph graph = enter.graph();
  const Waiters waiters(graph);
  std::string name(enter.text("frame_name"));
  std::unordered_set<std::string> outer_frames;
  try {
    Region region(graph, name, waiters);
    while (!region.inner_frames.empty()) {
      require(outer_frames.insert(name).second, "it lies within itself");
      require(outer_frames.size() < deepest_nesting, "loops nest more than ", deepest_nesting,
              " deep");
      name = region.inner_frames.front();
      enter = find_enter(graph, name);
      region = Region(graph, name, waiters);
    }
    const Frame frame(graph, region);
    const bool is_done = run.rewrite("frame", graph, [&](Rewriter& rewriter) {
      replace_with_while(rewriter, frame, name, waiters);
      return true;
    });
    require(is_done, "it cannot be made a While");
  } catch (const Error& error) {
    fail("the loop \"", name, "\" that ", describe(enter), " starts: ", error.what());
  }
}

void structure_loops(const PassRun& run) {
  bool changed = false;
  for (const Graph graph : inner_graphs_first(run.graph())) {
    for (; const Node enter = find_enter(graph); changed = true) structure_innermost(run, enter);
    for (const Node node : graph.nodes())
      if (node.is("Exit") || node.is("LoopCond") || node.is("NextIteration"))
        fail(describe(node), " is outside any loop: no Enter leads to it");
  }
  if (changed) run.infer_types();
}

}  // namespace
}  // namespace graft::loops

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "structure-loops",
       .summary = "Turns each frame of Enter, Merge, Switch, NextIteration and Exit into a While",
       .run = graft::loops::structure_loops}));
}
