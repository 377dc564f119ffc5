#include "common/liveness.h"

#include "common/patterns.h"

namespace graft {

bool Guards::imply(const Guards& other) const {
  return std::includes(guards_.begin(), guards_.end(), other.guards_.begin(), other.guards_.end());
}

Guards Guards::of_any(const std::vector<Guards>& alternatives, Value merged) {
  Guards common = alternatives.empty() ? Guards() : alternatives.front();
  for (const Guards& other : alternatives)
    std::erase_if(common.guards_, [&](auto guard) { return !other.guards_.contains(guard); });

  // Nothing more is needed if one alternative needs no more, or two are the sides of a predicate.
  Guards sides;
  for (const Guards& alternative : alternatives) {
    if (common.imply(alternative)) return common;
    if (alternative.guards_.size() > common.guards_.size() + 1) continue;
    for (const auto& [value, side] : alternative.guards_) {
      if (side >= itself || common.guards_.contains({value, side})) continue;
      if (sides.guards_.contains({value, 1 - side})) return common;
      sides.guards_.emplace(value, side);
    }
  }
  common.add(merged, itself);
  return common;
}

Liveness::Liveness(Graph model) : has_dead_values_(has_dead_values(model)) {}

Guards Liveness::of(Value value) {
  const Node node = value ? value.producer() : Node();
  if (!node) return {};
  Guards guards = of(node);
  if (node.is("Switch") && node.input(1)) {
    Value predicate = node.input(1);
    while (const Value source = forwarded(predicate)) predicate = source;
    guards.add(predicate, value.index());
  } else if (node.has_trait(GRAFT_TRAIT_MAKES_DEAD) && !node.is("Merge")) {
    guards.add(value, Guards::itself);
  }
  return guards;
}

const Guards& Liveness::of(Node node) {
  if (!has_dead_values_) return none_;
  // Graphs are too deep for recursion.
  std::vector<Node> pending{node};
  while (!pending.empty()) {
    const Node next = pending.back();
    if (known_.contains(next)) {
      pending.pop_back();
      continue;
    }
    for (const Node earlier : predecessors(next))
      if (!known_.contains(earlier)) pending.push_back(earlier);
    if (pending.back() == next) known_.emplace(next, derive(next));
  }
  return known_.at(node);
}

Guards Liveness::derive(Node node) {
  std::vector<Guards> inputs;
  for (const Value input : node.inputs())
    if (input && !is_back_edge(input)) inputs.push_back(of(input));
  if (node.is("Merge")) return Guards::of_any(inputs, node.output());

  Guards guards;
  if (node.has_trait(GRAFT_TRAIT_ACCEPTS_DEAD)) return guards;
  for (const Guards& input : inputs) guards.add(input);
  for (const Node control : node.control_inputs()) guards.add(of(control));
  // Each node has its own copy, so a long chain of Switches would take quadratic memory.
  constexpr size_t most_guards = 64;
  if (guards.size() > most_guards && node.output()) {
    guards = {};
    guards.add(node.output(), Guards::its_node);
  }
  return guards;
}

Rule Liveness::only_if_live(Rule rule) {
  rule.apply = [this, apply = std::move(rule.apply)](Rewriter& rewriter, Node node) {
    return !may_be_dead(node) && apply(rewriter, node);
  };
  return rule;
}

Value forwarded(Value value) {
  const Node node = value.producer();
  return node.is("Identity") || node.is("Switch") ? node.input(0) : Value();
}

bool is_back_edge(Value value) {
  return value && value.producer() && value.producer().has_trait(GRAFT_TRAIT_BACK_EDGE);
}

std::vector<Node> predecessors(Node node) {
  std::vector<Node> nodes = node.control_inputs();
  for (const Value input : node.inputs())
    if (input && input.producer() && !is_back_edge(input)) nodes.push_back(input.producer());
  return nodes;
}

}  // namespace graft
