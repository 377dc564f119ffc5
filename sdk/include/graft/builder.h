// Adding to a graph, for frontends and rewrites.
#pragma once

#include <graft/graph.h>

#include <unordered_map>

namespace graft {

struct NodeSpec {
  std::string op;
  std::vector<Value> inputs;  // Value() omits an optional one.
  Attributes attributes;
  size_t output_count = 1;
  std::vector<Graph> subgraphs;  // From Builder::subgraph().
  std::vector<Node> control_inputs;
  std::string name;
  std::string executor;
  Node origin;  // By default, the nodes that the rewrite erases.
};

class Builder {
 public:
  explicit Builder(Graph graph) : graph_(graph) {}
  Graph graph() const { return graph_; }

  // Builds a graph for a node that is yet to be added.
  Builder subgraph() const {
    GraftGraph* graph = nullptr;
    detail::check(detail::host->add_graph(graph_.raw(), &graph));
    return Builder(Graph(graph));
  }

  Value argument(const Type& type, std::string_view name = {}) const {
    GraftValue* value = nullptr;
    detail::check(detail::host->add_argument(graph_.raw(), &type.raw(), &value));
    set_name(Value(value), name);
    return Value(value);
  }

  // Makes an input of the model optional. Unless the user feeds it, it becomes the constant.
  static void set_fallback(Value input, Value constant) {
    detail::check(detail::host->set_fallback(input.raw(), constant.raw()));
  }

  // A model's output has a name, and the type that the file declares for it.
  void result(Value value, const std::string& name = {}, const Type& declared = {}) const {
    detail::check(
        detail::host->add_result(graph_.raw(), value.raw(), name.c_str(), &declared.raw()));
  }

  // Copies `data`, unless it is large and in a mapped file. With none, fill `constant().data()`
  // before using the value.
  Value constant(DType dtype, const Sizes& shape, const void* data = nullptr) const {
    const GraftTensor tensor = describe_tensor(dtype, shape, data);
    return constant(Tensor(&tensor));
  }
  Value constant(Tensor tensor) const {
    GraftValue* value = nullptr;
    detail::check(detail::host->add_constant(graph_.raw(), tensor.raw(), &value));
    return Value(value);
  }
  template <class T>
  Value scalar(T item) const {
    return constant(dtype_of<T>, {}, &item);
  }
  template <class List>
  Value list(const List& items) const {
    return constant(dtype_of<typename List::value_type>, {static_cast<int64_t>(items.size())},
                    items.data());
  }

  Node add(const NodeSpec& spec) const {
    const auto inputs = detail::unwrap(spec.inputs);
    const auto subgraphs = detail::unwrap(spec.subgraphs);
    const auto controls = detail::unwrap(spec.control_inputs);
    const GraftNodeInfo info{.size = sizeof(GraftNodeInfo),
                             .op = spec.op.c_str(),
                             .name = spec.name.c_str(),
                             .inputs = inputs.data(),
                             .input_count = inputs.size(),
                             .output_count = spec.output_count,
                             .attributes = spec.attributes.raw(),
                             .subgraphs = subgraphs.data(),
                             .subgraph_count = subgraphs.size(),
                             .control_inputs = controls.data(),
                             .control_input_count = controls.size(),
                             .executor = spec.executor.c_str()};
    GraftNode* node = nullptr;
    detail::check(detail::host->add_node(graph_.raw(), &info, spec.origin.raw(), &node));
    return Node(node);
  }
  Value add(std::string op, std::vector<Value> inputs, Attributes attributes = {}) const {
    return add({std::move(op), std::move(inputs), std::move(attributes)}).output();
  }

  // Describes a twin of `node` with copies of its subgraphs, to change and then add.
  NodeSpec spec_of(Node node) const {
    NodeSpec spec{std::string(node.op()), node.inputs(), node.attributes(), node.output_count()};
    for (const Graph source : node.subgraphs()) spec.subgraphs.push_back(clone(source));
    spec.control_inputs = node.control_inputs();
    spec.name = node.name();
    spec.executor = node.executor();
    spec.origin = node;
    return spec;
  }

  // Copies `nodes` here. `values` maps the inputs that are not constants, and gains the outputs.
  std::vector<Node> copy_nodes(const std::vector<Node>& nodes,
                               std::unordered_map<Value, Value>& values) const {
    std::unordered_map<Node, Node> twins;
    std::vector<Node> copies;
    for (const Node node : nodes) {
      NodeSpec spec = spec_of(node);
      for (Value& input : spec.inputs) input = mapped(values, input);
      for (Node& control : spec.control_inputs) control = twins.at(control);
      const Node twin = twins[node] = copies.emplace_back(add(spec));
      for (const Value output : node.outputs())
        copy_labels(output, values[output] = twin.output(output.index()));
    }
    return copies;
  }

  // Copies the nodes of `source` here, applied to `arguments`, and gives its results.
  std::vector<Value> inline_graph(Graph source, const std::vector<Value>& arguments) const {
    std::unordered_map<Value, Value> values;
    for (const Value argument : source.arguments())
      values[argument] = arguments.at(argument.index());
    copy_nodes(source.nodes(), values);
    std::vector<Value> results = source.results();
    for (Value& result : results) result = mapped(values, result);
    return results;
  }

  Graph clone(Graph source) const {
    const Builder copy = subgraph();
    std::vector<Value> arguments;
    for (const Value argument : source.arguments())
      copy_labels(argument, arguments.emplace_back(copy.argument(argument.type())));
    for (const Value result : copy.inline_graph(source, arguments)) copy.result(result);
    return copy.graph();
  }

  static void set_name(Value value, std::string_view name) { label(value, GRAFT_LABEL_NAME, name); }
  static void set_format(Value value, std::string_view format) {
    label(value, GRAFT_LABEL_FORMAT, format);
  }
  static void set_placement(Value value, const Placement& placement) {
    set_format(value, placement.format);
    label(value, GRAFT_LABEL_LAYOUT, placement.layout);
  }
  static void set_device(Value value, std::string_view device) {
    label(value, GRAFT_LABEL_DEVICE, device);
  }
  static void copy_labels(Value from, Value to) {
    set_name(to, from.name());
    set_placement(to, from.placement());
    set_device(to, from.device());
  }

  static void set_control_inputs(Node node, const std::vector<Node>& nodes) {
    const auto raw = detail::unwrap(nodes);
    detail::check(detail::host->set_control_inputs(node.raw(), raw.data(), raw.size()));
  }
  static void set_expected_shape(Node node, size_t input, const std::optional<Shape>& shape) {
    const GraftShape raw = detail::to_abi(shape.value_or(Shape()));
    detail::check(detail::host->set_expected_shape(node.raw(), input, shape ? &raw : nullptr));
  }

 private:
  static void label(Value value, GraftLabel label, std::string_view text) {
    detail::check(detail::host->set_label(value.raw(), label, std::string(text).c_str()));
  }
  static Value mapped(const std::unordered_map<Value, Value>& values, Value value) {
    const auto found = values.find(value);
    return found == values.end() ? value : found->second;
  }

  Graph graph_;
};

}  // namespace graft
