#include <graft/frontend.h>

#include <unordered_set>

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
  return source.path.ends_with(".pb") || source.path.ends_with(".pbtxt") ||
         starts_with_node(source.bytes);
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

std::vector<std::string> unconsumed_nodes(const proto::Graph& graph) {
  std::unordered_set<std::string_view> consumed;
  for (const proto::Node& node : graph.nodes) {
    for (const auto& input : node.inputs) consumed.insert(input.node);
    consumed.insert(node.controls.begin(), node.controls.end());
  }
  std::vector<std::string> names;
  for (const proto::Node& node : graph.nodes)
    if (!consumed.contains(node.name) && !is_leftover(node)) names.emplace_back(node.name);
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

// In the file's order.
void add_inputs(Scope& scope, const Builder& builder, Import::Order needed, int64_t producer) {
  std::sort(needed.begin(), needed.end());
  for (const proto::Node* node : needed) {
    if (!is_placeholder(*node)) continue;
    try {
      const Type type = placeholder_type({*node, scope, builder}, producer);
      scope.bind(node->name, builder.argument(type, node->name));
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
  add_inputs(scope, builder, needed, model.producer);
  scope.read(model.graph, needed);
  if (source.outputs.empty()) names = outputs_of(scope, names);
  require(!names.empty(), "no node looks like an output; name those that you want");
  for (const std::string& name : names) builder.result(scope.result(proto::Reference(name)), name);
  set_metadata(builder.graph(), "producer_name", "tensorflow");
}

void read(const Source& source, const Builder& builder) {
  require(!source.path.ends_with(".pbtxt"),
          "a GraphDef must be binary; write it with tf.io.write_graph(..., as_text=False)");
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
