#include <graft/frontend.h>

#include "common/wire_fields.h"
#include "scope.h"

namespace graft::tensorflow {
namespace {

// Before this version, an empty shape meant an unknown one.
constexpr int64_t first_producer_with_scalar_placeholders = 22;

bool starts_with_node(std::string_view bytes) {
  try {
    for (Fields fields(bytes); fields.next(); fields.skip())
      if (fields.number() == 1) return !proto::parse_node(fields.bytes()).op.empty();
    return false;
  } catch (const std::exception&) {
    return false;
  }
}

bool recognizes(const Source& source) {
  return source.path.ends_with(".pb") || starts_with_node(source.bytes);
}

bool is_placeholder(const proto::Node& node) {
  return node.op == "Placeholder" || node.op == "PlaceholderV2";
}

// Whether the node computes nothing, or belongs to training or saving.
bool is_leftover(const proto::Node& node) {
  constexpr std::string_view ops[] = {"NoOp",          "Const",          "Assert",        "Assign",
                                      "Save",          "Restore",        "Var",           "Apply",
                                      "ResourceApply", "ControlTrigger", "ReadVariableOp"};
  const auto matches = [&](std::string_view op) { return node.op.starts_with(op); };
  return is_placeholder(node) || node.name.starts_with("save/") ||
         std::any_of(std::begin(ops), std::end(ops), matches);
}

using Consumers = std::unordered_map<std::string_view, std::vector<const proto::Node*>>;

Consumers consumers_in(const proto::Graph& graph) {
  Consumers consumers;
  for (const proto::Node& node : graph.nodes) {
    for (const auto& input : node.inputs) consumers[input.node].push_back(&node);
    for (const auto control : node.controls) consumers[control].push_back(&node);
  }
  return consumers;
}

// How many loops lie around each node. All the inputs of a node agree, so the first to reach it
// decides.
std::unordered_map<const proto::Node*, int> loop_depths(const proto::Graph& graph,
                                                        Consumers& consumers) {
  std::unordered_map<const proto::Node*, int> depths;
  std::vector<const proto::Node*> pending;
  for (const proto::Node& node : graph.nodes)
    if (node.inputs.empty() && node.controls.empty()) pending.push_back(&node);
  while (!pending.empty()) {
    const proto::Node* node = pending.back();
    pending.pop_back();
    for (const proto::Node* user : consumers[node->name]) {
      const int depth = depths[node] + int{user->op == "Enter"} - int{user->op == "Exit"};
      if (depths.emplace(user, depth).second) pending.push_back(user);
    }
  }
  return depths;
}

// A cond leaves a Switch, and an Identity for each of its sides, whether or not they are used.
bool is_pivot(const proto::Graph& graph, const proto::Node& node) {
  if (node.op != "Identity" || node.inputs.empty()) return node.is_switch();
  return graph.find(node.inputs[0].node)->is_switch();
}

std::vector<std::string> unconsumed_nodes(const proto::Graph& graph) {
  Consumers consumers = consumers_in(graph);
  auto depths = loop_depths(graph, consumers);
  std::vector<std::string> names;
  for (const proto::Node& node : graph.nodes)
    if (consumers[node.name].empty() && depths[&node] <= 0 && !is_leftover(node) &&
        !is_pivot(graph, node))
      names.emplace_back(node.name);
  return names;
}

Type placeholder_type(const Draft& node, int64_t producer) {
  const DType dtype = node.dtype("dtype");
  const auto sizes = node.shape("shape");
  if (!sizes || (sizes->empty() && producer < first_producer_with_scalar_placeholders))
    return Type(dtype);
  Shape shape;
  for (const int64_t size : *sizes) shape.push_back(size < 0 ? Dim::unknown() : size);
  return {dtype, shape};
}

// The Const behind a PlaceholderWithDefault. With any other default, the node is an Identity.
const proto::Node* constant_default(const proto::Graph& graph, const proto::Node& node) {
  if (node.op != "PlaceholderWithDefault" || node.inputs.empty() || !node.controls.empty())
    return nullptr;
  const proto::Node* source = graph.find(node.inputs[0].node);
  const bool is_free = source->inputs.empty() && source->controls.empty();
  return source->op == "Const" && is_free ? source : nullptr;
}

// In the file's order.
void add_inputs(Scope& scope, const Builder& builder, Import::Order needed,
                const proto::Model& model) {
  std::sort(needed.begin(), needed.end());
  for (const proto::Node* node : needed) {
    const proto::Node* fallback = constant_default(model.graph, *node);
    if (fallback) scope.read(model.graph, {fallback});
    if (!fallback && !is_placeholder(*node)) continue;
    try {
      const Type type = placeholder_type({*node, scope, builder}, model.producer);
      const Value input = builder.argument(type, node->name);
      if (fallback) Builder::set_fallback(input, scope.result(node->inputs[0]));
      scope.bind(node->name, input);
    } catch (const Error& error) {
      fail("input \"", node->name, "\": ", error.what());
    }
  }
}

// All the tensors that the nodes compute.
std::vector<std::string> outputs_of(const Scope& scope, const std::vector<std::string>& nodes) {
  std::vector<std::string> names;
  for (const std::string& node : nodes) {
    for (size_t i = 0; i < scope.output_count(node); ++i) {
      const std::string name = i == 0 ? node : cat(node, ':', i);
      const Value value = scope.result(proto::Reference(name));
      if (!is_container(value.dtype()) && (i == 0 || !value.constant())) names.push_back(name);
    }
  }
  return names;
}

void read_model(const Source& source, const Builder& builder) {
  const proto::Model model = proto::parse_model(source.bytes);
  require(!model.graph.nodes.empty(), "the file holds no nodes");
  std::vector<std::string> names =
      source.outputs.empty() ? unconsumed_nodes(model.graph) : source.outputs;
  Import import(model);
  const std::vector<proto::Reference> wanted(names.begin(), names.end());
  const Import::Order needed = import.order(model.graph, wanted);
  import.check(needed);

  Scope scope(import, builder);
  add_inputs(scope, builder, needed, model);
  scope.read(model.graph, needed);
  if (source.outputs.empty()) names = outputs_of(scope, names);
  require(!names.empty(), "no node looks like an output; name those that you want");
  for (const std::string& name : names) builder.result(scope.result(proto::Reference(name)), name);
  set_metadata(builder.graph(), "producer_name", "tensorflow");
}

void read(const Source& source, const Builder& builder) {
  try {
    read_model(source, builder);
  } catch (const protozero::exception&) {
    fail("the file is cut short, damaged, or no TensorFlow GraphDef");
  }
}

}  // namespace
}  // namespace graft::tensorflow

GRAFT_PLUGIN(registry) {
  using namespace graft::tensorflow;
  registry.add(
      graft::Frontend{"tensorflow", "Reads frozen TensorFlow GraphDefs", recognizes, read});
}
