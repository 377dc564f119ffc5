// Edits to dataflow control flow, for the passes that resolve and structure it.
#pragma once

#include <graft/pass.h>

namespace graft {

// How errors name a node, as the host does.
std::string describe(Node node);

// Adds to `controls` a node that is live exactly when `value` is, unless the value has no producer.
void wait_for(const Builder& builder, Value value, std::vector<Node>& controls);

// The value, but only after `controls`, and dead if any of them is.
Value after(const Builder& builder, Value value, const std::vector<Node>& controls);

// Erases nodes, given producers first, that only each other read or wait for.
void erase_together(const Rewriter& rewriter, const std::vector<Node>& nodes);

// The other end of a graph's control dependencies, as they were when this was made.
class Waiters {
 public:
  explicit Waiters(Graph graph);

  std::vector<Node> of(Node awaited) const;
  // Makes the nodes that wait for `awaited` wait for `instead`.
  void redirect(const Builder& builder, Node awaited, Value instead) const;

 private:
  std::unordered_map<Node, std::vector<Node>> waiters_;
};

// Removes all that is dead in every run. A Merge that survives is left with omitted inputs.
struct DeadCode {
  std::function<bool(Value)> is_source;  // Dead of itself, although its producer may not be.
  bool passes_merges = false;            // Those that have no live input, back edges aside.

  // Returns whether there was any. It fails if an output of the model is dead, and leaves alone a
  // subgraph with a dead result, which no run may reach.
  bool remove(const PassRun& run, Graph graph) const;
};

// Inner graphs come first, since a rewrite may erase or copy the node that holds one.
std::vector<Graph> inner_graphs_first(Graph model);

}  // namespace graft
