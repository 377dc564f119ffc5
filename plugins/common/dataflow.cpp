#include "common/dataflow.h"

#include <map>

#include "common/liveness.h"

namespace graft {
namespace {

// Visits each node once, or once more for each loop that dies, so diamonds cost nothing.
class DeadFinder {
 public:
  DeadFinder(const DeadCode& code, const std::vector<Node>& nodes) : code_(code) {
    for (size_t frame_count = SIZE_MAX; frame_count != frames_.size();) {
      frame_count = frames_.size();
      for (const Node node : nodes) visit(node);
    }
  }

  // The node where its death began; false if it is not dead.
  Node cause(Node node) const {
    const auto found = causes_.find(node);
    return found == causes_.end() ? Node() : found->second;
  }
  Node cause(Value value) const {
    if (!value || !value.producer()) return {};
    if (const Node upstream = cause(value.producer())) return upstream;
    return code_.is_source && code_.is_source(value) ? value.producer() : Node();
  }

 private:
  void visit(Node node) {
    Node found = node.is("Merge") ? find_for_merge(node) : find(node);
    // One dead Enter kills the whole loop.
    if (node.is("Enter")) {
      const std::string frame(node.text("frame_name"));
      if (found) frames_.try_emplace(frame, found);
      if (frames_.contains(frame)) found = frames_.at(frame);
    }
    if (found) causes_.try_emplace(node, found);
  }

  Node find(Node node) const {
    if (node.has_trait(GRAFT_TRAIT_ACCEPTS_DEAD)) return {};
    for (const Value input : node.inputs())
      if (const Node found = cause(input)) return found;
    for (const Node control : node.control_inputs())
      if (const Node found = cause(control)) return found;
    return {};
  }

  Node find_for_merge(Node merge) const {
    if (!code_.passes_merges) return {};
    Node found = merge;
    for (const Value input : merge.inputs()) {
      if (!input || is_back_edge(input)) continue;
      found = cause(input);
      if (!found) break;
    }
    return found;
  }

  const DeadCode& code_;
  std::unordered_map<Node, Node> causes_;
  std::map<std::string, Node> frames_;
};

// Returns whether the node, which is live, had any.
bool drop_dead_inputs(const Rewriter& rewriter, Node node, const DeadFinder& dead) {
  std::vector<Node> controls = node.control_inputs();
  bool dropped = std::erase_if(controls, [&](Node control) { return !!dead.cause(control); }) > 0;
  if (dropped) Builder::set_control_inputs(node, controls);
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (!dead.cause(node.input(i))) continue;
    rewriter.set_use({node, i}, Value());
    dropped = true;
  }
  return dropped;
}

}  // namespace

std::string describe(Node node) {
  if (node.name().empty()) return cat("a ", node.op(), " node");
  return cat("node \"", node.name(), "\" (", node.op(), ")");
}

void wait_for(const Builder& builder, Value value, std::vector<Node>& controls) {
  Node node = value.producer();
  if (!node) return;
  // A Switch is live whichever of its outputs is.
  if (node.has_trait(GRAFT_TRAIT_MAKES_DEAD) && !node.is("Merge"))
    node = builder.add("Identity", {value}).producer();
  if (!std::ranges::contains(controls, node)) controls.push_back(node);
}

Value after(const Builder& builder, Value value, const std::vector<Node>& controls) {
  if (controls.empty()) return value;
  return builder.add({.op = "Identity", .inputs = {value}, .control_inputs = controls}).output();
}

void erase_together(const Rewriter& rewriter, const std::vector<Node>& nodes) {
  for (const Node node : nodes)
    for (size_t i = 0; i < node.input_count(); ++i)
      if (is_back_edge(node.input(i))) rewriter.set_use({node, i}, Value());
  std::for_each(nodes.rbegin(), nodes.rend(), Rewriter::erase);
}

Waiters::Waiters(Graph graph) {
  for (const Node node : graph.nodes())
    for (const Node control : node.control_inputs()) waiters_[control].push_back(node);
}

std::vector<Node> Waiters::of(Node awaited) const {
  const auto found = waiters_.find(awaited);
  return found == waiters_.end() ? std::vector<Node>() : found->second;
}

void Waiters::redirect(const Builder& builder, Node awaited, Value instead) const {
  for (const Node waiter : of(awaited)) {
    std::vector<Node> controls = waiter.control_inputs();
    if (std::erase(controls, awaited) == 0) continue;
    wait_for(builder, instead, controls);
    Builder::set_control_inputs(waiter, controls);
  }
}

bool DeadCode::remove(const PassRun& run, Graph graph) const {
  const std::vector<Node> nodes = graph.nodes();
  const DeadFinder dead(*this, nodes);
  for (const Value result : graph.results()) {
    const Node cause = dead.cause(result);
    if (!cause) continue;
    if (graph.parent()) return false;
    fail("output \"", result.name(), "\" is dead in every run: it follows from ", describe(cause),
         cause.is("Merge") ? ", which has no live input" : " on the side that is never taken");
  }
  return run.rewrite("dead nodes", graph, [&](Rewriter& rewriter) {
    std::vector<Node> doomed;
    bool dropped = false;
    for (const Node node : nodes) {
      if (dead.cause(node)) {
        doomed.push_back(node);
      } else {
        dropped |= drop_dead_inputs(rewriter, node, dead);
      }
    }
    erase_together(rewriter, doomed);
    return dropped || !doomed.empty();
  });
}

std::vector<Graph> inner_graphs_first(Graph model) {
  std::vector<Graph> graphs = model.with_subgraphs();
  std::ranges::reverse(graphs);
  return graphs;
}

}  // namespace graft
