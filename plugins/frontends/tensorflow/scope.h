// Reads the nodes of a GraphDef, or of one call of a function, into a Graft graph.
#pragma once

#include <set>

#include "draft.h"

namespace graft::tensorflow {

bool is_back_edge(const proto::Graph& graph, const proto::Node& node,
                  const proto::Reference& input);

// What all the scopes of one model share.
class Import {
 public:
  using Order = std::vector<const proto::Node*>;

  explicit Import(const proto::Model& model);

  bool has_function(std::string_view name) const { return model_.functions.contains(name); }
  const proto::Function& function(std::string_view name) const;
  const Translation& translation(std::string_view op) const { return translations_.at(op); }

  // The nodes that `wanted` needs, producers first.
  Order order(const proto::Graph& graph, const std::vector<proto::Reference>& wanted);
  // Fails unless these nodes, and the functions that they call, can all be translated.
  void check(Order nodes);

 private:
  const proto::Model& model_;
  Translations translations_;
  size_t ordered_nodes_ = 0;
};

class Scope {
 public:
  Scope(Import& import, Builder builder) : import_(import), builder_(builder) {}

  void bind(std::string_view name, Value value) { entries_[name].outputs = {{value}}; }
  void read(const proto::Graph& graph, const Import::Order& order);
  size_t output_count(std::string_view node) const { return entries_.at(node).outputs.size(); }
  Value result(const proto::Reference& reference) const { return gated(edge(reference)); }

  const proto::Function& function(std::string_view name) const { return import_.function(name); }
  // Adds the body of a function to `builder`, and gives its results.
  Values call(const Draft& caller, std::string_view name, Builder builder, const Values& arguments,
              bool repeats = false) const;

 private:
  // A value is live when all its conditions hold. Each is a predicate and a way out of its Switch,
  // or a node of the file that must be live.
  using Conditions = std::set<std::pair<const void*, size_t>>;

  // Graft's ops have no side effects, so a control input only matters by being dead.
  struct Gate {
    Node node;
    Conditions conditions;
  };

  // Graft's constants are never dead, so the users of one wait for its gates instead.
  struct Edge {
    Value value;
    Conditions conditions;
    std::vector<Gate> gates;
  };

  struct Entry {
    std::vector<Edge> outputs;
    std::vector<Gate> gates;  // What a control dependency on the node waits for.
  };

  const Edge& edge(const proto::Reference& reference) const;
  size_t first_of_group(const proto::Reference& reference) const;
  Value gated(const Edge& edge) const;
  Gate gate_on(const Edge& edge) const;
  Gate joined(const std::vector<Gate>& gates, const Conditions& conditions) const;

  Draft draft_of(const proto::Node& node) const;
  Entry read_node(const proto::Node& node) const;
  Entry read_merge(const proto::Node& node) const;
  void close_loop(const proto::Node& merge) const;

  Import& import_;
  Builder builder_;
  const proto::Graph* graph_ = nullptr;
  std::string prefix_;  // For the names of a function's nodes.
  int depth_ = 0;
  bool is_in_loop_ = false;
  std::unordered_map<std::string_view, Entry> entries_;
};

}  // namespace graft::tensorflow
