#include "ir/copy.h"

namespace graft::ir {
namespace {

// Copies objects whole, and then turns their pointers from the originals to the copies.
class Copier {
 public:
  explicit Copier(Model& target) : target_(target) {}

  Graph* copy(Graph& source, Node* parent) {
    const std::vector<Node*>& order = source.sorted();
    Graph& graph = *target_.owned_graphs.add() = source;
    graph.model = &target_;
    graph.parent = parent;
    for (Node*& node : graph.nodes) node = nodes_[node] = &(*target_.owned_nodes.add() = *node);
    for (Value*& argument : graph.arguments) argument = twin(argument, graph);
    for (const Node* node : order) connect(*nodes_.at(node), graph);
    for (Value*& result : graph.results.values) result = twin(result, graph);
    return &graph;
  }

 private:
  void connect(Node& node, Graph& graph) {
    const auto definition = target_.ops.find(node.op);
    node.definition = definition == target_.ops.end() ? nullptr : definition->second;
    target_.ops_seen.insert(node.definition);
    node.graph = &graph;
    node.is_new = node.is_queued = false;
    for (Value*& input : node.inputs.values) input = twin(input, graph);
    for (Value*& output : node.outputs) output = twin(output, graph);
    for (Node*& control : node.control_inputs) control = nodes_.at(control);
    for (Graph*& subgraph : node.subgraphs) subgraph = copy(*subgraph, &node);
  }

  Value* twin(const Value* source, Graph& graph) {
    if (!source) return nullptr;
    if (const auto found = values_.find(source); found != values_.end()) return found->second;
    Value& value = *target_.owned_values.add() = *source;
    value.graph = &graph;
    value.producer = nodes_.at(value.producer);
    value.fallback = twin(value.fallback, graph);
    for (GraftUse& use : value.uses) use.node = nodes_.at(use.node);
    if (GraftType type = value.type.raw(); type.constant) {
      type.constant = value.contents.view().raw();
      value.type = Type(type);
    }
    return values_[source] = &value;
  }

  Model& target_;
  std::unordered_map<const Node*, Node*> nodes_{{nullptr, nullptr}};
  std::unordered_map<const Value*, Value*> values_;
};

}  // namespace

Graph* copy_graph(Model& target, Graph& source) { return Copier(target).copy(source, nullptr); }

void copy_into(Model& target, const Model& source) {
  target.root = copy_graph(target, *source.root);
  target.metadata = source.metadata;
  target.files = source.files;
  target.allowance = source.allowance.renewed();
  target.symbol_count = source.symbol_count;
  target.collect_garbage();
}

std::unique_ptr<Model> copy_of(const Model& source) {
  auto model = std::make_unique<Model>(source.libraries, source.layouts);
  copy_into(*model, source);
  return model;
}

std::vector<Node*> all_nodes(const Model& model) {
  std::vector<Node*> nodes;
  for (const Graph* graph : model.graphs()) nodes.append_range(graph->nodes);
  return nodes;
}

}  // namespace graft::ir
