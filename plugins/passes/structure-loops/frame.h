// A loop as TensorFlow's dataflow graphs spell it. For each variable:
//
//   m = Merge(Enter(initial), NextIteration(next));  last, current = Switch(m, LoopCond(c));
//   Exit(last)
#pragma once

#include <unordered_set>

#include "common/dataflow.h"

namespace graft::loops {

// All that follows from the Enters of one name, up to the Exits and to other loops' Enters.
struct Region {
  Region(Graph graph, const std::string& name, const Waiters& waiters);

  std::unordered_set<Node> members;
  std::vector<std::string> inner_frames;
};

// The parts of a region that has no inner frames. Making one fails unless they form a loop.
struct Frame {
  struct Variable {
    Node merge;
    Node enter;
    Node next;
  };
  struct Exit {
    Node node;
    size_t variable;
  };

  Frame(Graph graph, const Region& region);

  bool contains(Node node) const { return members.contains(node); }

  std::unordered_set<Node> members;
  std::vector<Node> nodes;  // The members, producers first.
  std::vector<Variable> variables;
  std::vector<Exit> exits;
  Node condition;  // The LoopCond.

 private:
  void add_variable(Node merge);
  void add_exit(Node exit);
  void check_edges(Graph graph) const;
};

// Whether the node is a Switch on a LoopCond, and not part of a conditional.
bool is_loop_switch(Node node);

}  // namespace graft::loops
