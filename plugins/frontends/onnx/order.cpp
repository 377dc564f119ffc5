#include "order.h"

#include <ranges>
#include <unordered_map>
#include <unordered_set>

namespace graft::onnx {
namespace {

// For each name, the index of the node that defines it; none for an input or an initializer.
using Producers = std::unordered_map<std::string_view, std::optional<size_t>>;

proto::Names names_used_by(const proto::Node& node) {
  proto::Names names = node.inputs;
  std::erase(names, "");
  for (const auto& attribute : node.attributes)
    if (const auto& graph = attribute.graph) names.append_range(graph->captures);
  return names;
}

std::unordered_set<std::string_view> initializer_names(const proto::Graph& graph) {
  std::unordered_set<std::string_view> names;
  for (const auto& tensor : graph.initializers) names.insert(tensor.name);
  for (const auto& sparse : graph.sparse_initializers) names.insert(sparse.values.name);
  return names;
}

Producers find_producers(const proto::Graph& graph) {
  Producers producers(graph.nodes.size() + graph.initializers.size());
  const auto define = [&](std::string_view name, std::optional<size_t> node) {
    require(producers.emplace(name, node).second, "value \"", name, "\" is defined twice");
  };
  for (const auto name : initializer_names(graph)) define(name, std::nullopt);
  for (const auto& input : graph.inputs) define(input.name, std::nullopt);
  for (size_t i = 0; i < graph.nodes.size(); ++i)
    for (const auto name : graph.nodes[i].outputs)
      if (!name.empty()) define(name, i);
  return producers;
}

proto::Names find_captures(const proto::Graph& graph, const Producers& producers) {
  proto::Names captures;
  std::unordered_set<std::string_view> seen;
  const auto use = [&](std::string_view name) {
    if (!producers.contains(name) && seen.insert(name).second) captures.push_back(name);
  };
  for (const auto& node : graph.nodes)
    for (const auto name : names_used_by(node)) use(name);
  for (const auto& output : graph.outputs) use(output.name);
  return captures;
}

// Depth first, which keeps an order that is already right.
std::vector<proto::Node> sorted(std::vector<proto::Node> nodes, const Producers& producers) {
  enum class State : uint8_t { waiting, open, placed };
  struct Visit {
    size_t node;
    proto::Names unvisited;
  };
  std::vector<State> states(nodes.size(), State::waiting);
  std::vector<Visit> stack;
  const auto open = [&](size_t node) {
    require(states[node] != State::open, "node \"", nodes[node].name, "\" is part of a cycle");
    if (states[node] == State::placed) return;
    states[node] = State::open;
    stack.push_back({node, names_used_by(nodes[node])});
  };

  std::vector<proto::Node> order;
  order.reserve(nodes.size());
  for (size_t root = 0; root < nodes.size(); ++root) {
    open(root);
    while (!stack.empty()) {
      auto& [node, unvisited] = stack.back();
      if (unvisited.empty()) {
        states[node] = State::placed;
        order.push_back(std::move(nodes[node]));
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(unvisited.back());
      unvisited.pop_back();
      if (producer != producers.end() && producer->second) open(*producer->second);
    }
  }
  return order;
}

}  // namespace

void arrange(proto::Graph& graph) {
  const auto initialized = initializer_names(graph);
  graph.all_inputs = graph.inputs;
  std::erase_if(graph.inputs, [&](const auto& input) { return initialized.contains(input.name); });
  const Producers producers = find_producers(graph);
  graph.captures = find_captures(graph, producers);
  graph.nodes = sorted(std::move(graph.nodes), producers);
}

void select_outputs(proto::Graph& graph, const std::vector<std::string>& names) {
  const Producers producers = find_producers(graph);
  std::vector<proto::ValueInfo> outputs;
  outputs.reserve(names.size());
  for (const auto& name : names) {
    require(producers.contains(name), "the model has no value \"", name, "\" to give as an output");
    const auto declared = std::ranges::find_if(
        graph.outputs, [&](const auto& output) { return output.name == name; });
    outputs.push_back(declared == graph.outputs.end() ? proto::ValueInfo{name} : *declared);
  }
  graph.outputs = std::move(outputs);

  std::unordered_set<std::string_view> needed(names.begin(), names.end());
  const auto is_needed = [&](const proto::Node& node) {
    return std::ranges::any_of(node.outputs,
                               [&](std::string_view name) { return needed.contains(name); });
  };
  for (const proto::Node& node : std::views::reverse(graph.nodes))
    if (is_needed(node))
      for (const auto name : names_used_by(node)) needed.insert(name);
  std::erase_if(graph.nodes, [&](const proto::Node& node) { return !is_needed(node); });
}

}  // namespace graft::onnx
