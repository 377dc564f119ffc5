// When values are dead. A rewrite that drops an operand must not bring a result back to life.
#pragma once

#include <graft/pass.h>

#include <set>

namespace graft {

// A value is live exactly when all of its guards hold. A guard is a predicate and the side that it
// takes or, where no predicate explains a value's life, that value and `itself`.
class Guards {
 public:
  static constexpr size_t itself = 2;
  static constexpr size_t its_node = 3;  // Stands for all the guards of the value's producer.

  bool always_hold() const { return guards_.empty(); }
  size_t size() const { return guards_.size(); }
  bool imply(const Guards& other) const;
  void add(Value value, size_t side) { guards_.emplace(value.raw(), side); }
  void add(const Guards& other) { guards_.insert(other.guards_.begin(), other.guards_.end()); }

  // Those of `merged`, which is live when any of the alternatives is.
  static Guards of_any(const std::vector<Guards>& alternatives, Value merged);

 private:
  std::set<std::pair<GraftValue*, size_t>> guards_;
};

// Finds guards on demand, for one run of a pass whose rewrites keep each value's life as it was.
class Liveness {
 public:
  explicit Liveness(Graph model);
  // For a pass that may bring dead values into a model that has none.
  Liveness() = default;

  Guards of(Value value);
  const Guards& of(Node node);
  bool may_be_dead(Value value) { return !of(value).always_hold(); }
  bool may_be_dead(Node node) { return !of(node).always_hold(); }

  // The same rule, but not for a node that may be dead.
  Rule only_if_live(Rule rule);

 private:
  Guards derive(Node node);

  bool has_dead_values_ = true;
  Guards none_;
  std::unordered_map<Node, Guards> known_;
};

// What an Identity or a Switch hands on; false for any other value.
Value forwarded(Value value);

// Whether the value closes a loop.
bool is_back_edge(Value value);

// The producers of the node's inputs, except along back edges, and its control inputs.
std::vector<Node> predecessors(Node node);

}  // namespace graft
