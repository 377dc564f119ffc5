// Finds the nodes that the outputs need, and what is wrong with them as a whole.
#include "scope.h"

namespace graft::tensorflow {
namespace {

// Calls within calls can make a small file stand for a graph of any size.
constexpr size_t max_nodes = 1 << 21;

// Without a Switch nothing is dead, and control inputs need not even be read.
bool has_switch(const proto::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const proto::Node& node) { return node.is_switch(); });
}

bool is_variable(std::string_view op) {
  return op == "Variable" || op == "VariableV2" || op == "VarHandleOp" || op == "ReadVariableOp";
}

// A depth-first walk with a stack of its own, because an unrolled RNN is very deep.
class Walk {
 public:
  explicit Walk(const proto::Graph& graph) : graph_(graph), follows_controls_(has_switch(graph)) {}

  Import::Order from(const std::vector<proto::Reference>& wanted) {
    for (const auto& reference : wanted) roots_.push_back(graph_.find(reference.node));
    std::ranges::reverse(roots_);
    while (!roots_.empty() || !path_.empty()) {
      Import::Order& pending = path_.empty() ? roots_ : path_.back().pending;
      if (pending.empty()) {
        is_done_[order_.emplace_back(path_.back().node)] = true;
        path_.pop_back();
        continue;
      }
      const proto::Node* next = pending.back();
      pending.pop_back();
      if (next) enter(*next);
    }
    return std::move(order_);
  }

 private:
  struct Visit {
    const proto::Node* node;
    Import::Order pending;
  };

  void enter(const proto::Node& node) {
    const auto [state, is_new] = is_done_.emplace(&node, false);
    if (!is_new && !state->second) fail_on_cycle(node);
    if (!is_new) return;
    Import::Order pending;
    try {
      for (const auto& input : node.inputs)
        (is_back_edge(graph_, node, input) ? roots_ : pending).push_back(graph_.find(input.node));
      if (follows_controls_)
        for (const auto control : node.controls) pending.push_back(graph_.find(control));
    } catch (const Error& error) {
      fail("node \"", node.name, "\" (", node.op, "): ", error.what());
    }
    std::ranges::reverse(pending);
    path_.push_back({&node, std::move(pending)});
  }

  [[noreturn]] void fail_on_cycle(const proto::Node& first) const {
    std::vector<std::string> names;
    for (const Visit& visit : path_)
      if (visit.node == &first || !names.empty()) names.push_back(cat('"', visit.node->name, '"'));
    fail("the nodes ", join(names), " form a cycle outside any loop");
  }

  const proto::Graph& graph_;
  bool follows_controls_;
  Import::Order roots_;
  Import::Order order_;
  std::vector<Visit> path_;
  std::unordered_map<const proto::Node*, bool> is_done_;
};

}  // namespace

bool is_back_edge(const proto::Graph& graph, const proto::Node& node,
                  const proto::Reference& input) {
  const proto::Node* source = graph.find(input.node);
  return node.op == "Merge" && source && source->op == "NextIteration";
}

Import::Import(const proto::Model& model) : model_(model) {
  add_math_ops(translations_);
  add_array_ops(translations_);
  add_network_ops(translations_);
  add_control_ops(translations_);
  for (const auto& entry : model.functions) {
    translate(translations_, {entry.first}, [](const Draft& node) {
      return node.scope.call(node, node.node.op, node.builder, node.inputs);
    });
  }
}

const proto::Function& Import::function(std::string_view name) const {
  require(has_function(name), "the file has no function \"", name, '"');
  return model_.functions.at(name);
}

Import::Order Import::order(const proto::Graph& graph,
                            const std::vector<proto::Reference>& wanted) {
  Order nodes = Walk(graph).from(wanted);
  ordered_nodes_ += graph.nodes.size() + 1;
  require(ordered_nodes_ <= max_nodes, "the graph has over ", max_nodes, " nodes");
  return nodes;
}

void Import::check(Order nodes) {
  std::set<std::string_view> called;
  const auto include = [&](std::string_view name) {
    if (!has_function(name) || !called.insert(name).second) return;
    const Order body = order(function(name).body, function(name).results);
    nodes.append_range(body);
  };
  std::map<std::string_view, std::string_view> unknown;  // Each op with its first node.
  for (size_t next = 0; next < nodes.size();) {          // Calls add to the list.
    const proto::Node& node = *nodes[next++];
    require(
        !is_variable(node.op), "node \"", node.name, "\" (", node.op,
        ") needs a variable, whose value a GraphDef does not hold. Freeze the graph first, with "
        "tf.compat.v1.graph_util.convert_variables_to_constants or, for a tf.function, "
        "convert_variables_to_constants_v2");
    if (!translations_.contains(node.op)) unknown.emplace(node.op, node.name);
    include(node.op);
    for (const auto& [key, attribute] : node.attributes)
      if (!key.starts_with('_'))
        for (const auto name : attribute.functions) include(name);
  }
  std::vector<std::string> ops;
  ops.reserve(unknown.size());
  for (const auto& [op, node] : unknown) ops.push_back(cat(op, " (node \"", node, "\")"));
  require(ops.empty(), "the outputs need TensorFlow ops that Graft does not read: ", join(ops));
}

}  // namespace graft::tensorflow
