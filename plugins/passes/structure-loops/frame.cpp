#include "frame.h"

#include "common/liveness.h"

namespace graft::loops {
namespace {

Node producer_of(Node node, size_t input) {
  return node.input(input) ? node.input(input).producer() : Node();
}

bool starts_variable(Node node) { return node.is("Enter") && !node.flag("is_constant"); }

bool is_loop_merge(Node node) {
  return node.is("Merge") && std::ranges::any_of(node.inputs(), is_back_edge);
}

}  // namespace

bool is_loop_switch(Node node) { return node.is("Switch") && producer_of(node, 1).is("LoopCond"); }

Region::Region(Graph graph, const std::string& name, const Waiters& waiters) {
  std::vector<Node> pending;
  const auto reach = [&](Node node) {
    if (node.is("Enter") && node.text("frame_name") != name) {
      inner_frames.emplace_back(node.text("frame_name"));
    } else if (node && members.insert(node).second && !node.is("Exit")) {
      pending.push_back(node);
    }
  };
  for (const Node node : graph.nodes())
    if (node.is("Enter") && node.text("frame_name") == name) reach(node);

  while (!pending.empty()) {
    const Node node = pending.back();
    pending.pop_back();
    for (const Value output : node.outputs())
      for (const Use use : output.uses()) reach(use.node);
    for (const Node waiter : waiters.of(node)) reach(waiter);
    // With constant inputs, these follow from no Enter.
    if (is_loop_switch(node)) reach(producer_of(node, 1));
    for (const Value input : node.inputs())
      if (is_back_edge(input)) reach(input.producer());
  }
}

Frame::Frame(Graph graph, const Region& region) : members(region.members) {
  for (const Node node : graph.nodes())
    if (contains(node)) nodes.push_back(node);
  for (const Node node : nodes) {
    if (node.is("Enter") || node.is("Exit") || node.is("LoopCond") || node.is("NextIteration"))
      require(node.input(0) && node.output(), describe(node), " needs an input and an output");
    if (is_loop_merge(node)) add_variable(node);
    if (!node.is("LoopCond")) continue;
    if (condition) fail("it has two conditions, ", describe(condition), " and ", describe(node));
    condition = node;
  }
  for (const Node node : nodes)
    if (node.is("Exit")) add_exit(node);
  require(!exits.empty(), "it has no Exit");
  check_edges(graph);
}

void Frame::add_variable(Node merge) {
  const size_t back = is_back_edge(merge.input(0)) ? 0 : 1;
  const Node enter = producer_of(merge, 1 - back);
  require(merge.input_count() == 2 && starts_variable(enter), describe(merge),
          " must merge one Enter that is not constant and one NextIteration");
  require(!merge.output(1) || merge.output(1).use_count() == 0, "the slot output of ",
          describe(merge), " is used; that of a loop's Merge cannot be");
  variables.push_back({merge, enter, producer_of(merge, back)});
}

void Frame::add_exit(Node exit) {
  const Node fork = producer_of(exit, 0);
  const bool leaves = is_loop_switch(fork) && exit.input(0).index() == 0;
  const auto variable =
      std::ranges::find(variables, leaves ? producer_of(fork, 0) : Node(), &Variable::merge);
  require(variable != variables.end(), describe(exit),
          " must read output 0 of a Switch, of a Merge with a back edge, on the LoopCond");
  exits.push_back({exit, static_cast<size_t>(variable - variables.begin())});
}

void Frame::check_edges(Graph graph) const {
  for (const Node node : nodes) {
    for (const Value input : node.inputs()) {
      const Node source = input ? input.producer() : Node();
      if (!contains(source)) continue;
      const bool is_valid =
          starts_variable(source) || is_back_edge(input)
              ? is_loop_merge(node)
              : !source.is("Exit") &&
                    (node.is("Exit") || !is_loop_switch(source) || input.index() == 1);
      if (!is_valid)
        fail(describe(node), " reads ", describe(source), ", which not every iteration has");
    }
  }
  for (const Value result : graph.results()) {
    const Node source = result.producer();
    if (contains(source) && !source.is("Exit"))
      fail(describe(source), " leaves it without an Exit");
  }
}

}  // namespace graft::loops
