// The ports of a node with subgraphs that hold the same bytes.
#pragma once

#include <graft/format.h>

namespace graft {

// For a loop's carried value: its input, its argument, the body's result and its output.
struct Tie {
  std::vector<Port> ports;

  std::vector<Value> inputs(Node node) const { return values(node, false, false); }
  std::vector<Value> arguments(Node node) const { return values(node, true, false); }
  std::vector<Value> results(Node node) const { return values(node, true, true); }
  std::vector<Value> outputs(Node node) const { return values(node, false, true); }
  bool contains(Port port) const;

  // Whether every port has the rank that the placement's format needs.
  bool admits(Node node, const Placement& placement) const;

 private:
  std::vector<Value> values(Node node, bool inside, bool is_output) const;
};

// The groups that the node's format rule makes, taken transitively.
std::vector<Tie> ties_of(Node node);

}  // namespace graft
