// The numbers are the field numbers of onnx.proto.
#include "faithful.h"

#include <graft/frontend.h>

#include "common/opsets.h"
#include "control.h"
#include "encode.h"
#include "tensors.h"
#include "types.h"
#include "versions.h"

namespace graft::onnx {
namespace {

using Kind = proto::Attribute::Kind;

constexpr Kind list_of_tensors{9}, list_of_graphs{10};

std::string full_name(const proto::Node& node) {
  return node.domain.empty() ? std::string(node.op) : cat(node.domain, '.', node.op);
}

struct Survey {
  Census census;
  bool has_external_data = false;

  void add(const proto::Graph& graph) {
    for (const auto& tensor : graph.initializers) has_external_data |= tensor.is_external;
    for (const auto& node : graph.nodes) {
      ++census[full_name(node)];
      for (const auto& attribute : node.attributes)
        if (attribute.graph) add(*attribute.graph);
    }
  }
};

bool has_kind(const Settings& settings, std::initializer_list<Kind> kinds) {
  return std::ranges::any_of(
      settings, [&](const auto& item) { return std::ranges::contains(kinds, item.second->kind); });
}

// Whether the graph has a form for the op's tensors and graphs that the writer knows.
bool has_own_form(std::string_view op, const std::vector<Value>& inputs, const Settings& settings,
                  int64_t opset) {
  if (op == "Constant") return !has_kind(settings, {Kind::sparse_tensor});
  if (op == "Loop")
    return std::ranges::none_of(
        inputs, [](Value input) { return input && outer_of(input.dtype()) == DType::optional; });
  if (op != "Scan") return op == "If" || op == "ConstantOfShape";
  return opset >= 9 && std::ranges::none_of(settings, [](const auto& item) {
           const auto& axes = item.second->integers;
           return item.first.ends_with("_axes") && std::ranges::count(axes, 0) != std::ssize(axes);
         });
}

// Whether writing the `outputs` gives the file's one node that they were read from.
bool comes_back(const std::vector<Value>& outputs, std::string_view op,
                const std::vector<Value>& inputs, int64_t opset) {
  const auto was_read = [&](Value input) {
    return !input || input.constant() || std::ranges::contains(inputs, input);
  };
  const Node node = outputs.empty() ? Node() : outputs[0].producer(op);
  if (!node || node.outputs() != outputs || !std::ranges::all_of(node.inputs(), was_read))
    return false;
  try {
    Draft draft = draft_of(node);
    downgrade(draft, opset);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// An attribute of a function's node may be the caller's, under another name.
Message copy_attribute(const Builder& builder, std::string_view name,
                       const proto::Attribute& attribute, const std::string& path) {
  require(attribute.kind != list_of_graphs, "attribute \"", name, "\" is a list of graphs");
  if (attribute.kind == list_of_tensors)
    for (const auto tensor : all_fields(attribute.message, 10))
      require(!proto::parse_tensor(tensor).is_external, "attribute \"", name,
              "\" is a list of tensors with external data");
  if (!attribute.tensor || !attribute.tensor->is_external)
    return Message().bytes(1, name).copy(attribute.message, {1});
  const Tensor tensor = add_constant(builder, *attribute.tensor, path).constant();
  return encode_tensor_attribute(name,
                                 encode_tensor(attribute.tensor->name, tensor, tensor.dims()));
}

// The sizes in a file's value_info are too often stale to fold shapes by.
void infer_verbatim(const Inference& op) {
  const auto first_twin = static_cast<size_t>(op.integer("inputs"));
  const bool has_twins = op.flag("has_twins");
  const auto declared = op.texts("declared");
  for (size_t i = 0; i < op.output_count(); ++i) {
    Type type = has_twins ? op.input(first_twin + i) : parse_type(declared.at(i));
    if (!has_twins && type.has_rank())
      type = type.with_shape(Shape::filled(type.rank(), Dim::unknown()));
    op.set_output(i, type.without_contents());
  }
}

}  // namespace

int64_t remember_model(Graph graph, const proto::Model& model, std::string_view bytes) {
  Survey survey;
  survey.add(model.graph);
  // Calls are inlined, so the model imports what its functions did.
  proto::Opsets opsets = model.opsets;
  for (const auto& function : model.functions) {
    survey.add(function.body);
    opsets.insert_range(function.opsets);
  }
  Message outer;
  outer.copy(bytes, {7, 8, 20, 25});
  for (auto& [domain, version] : opsets) {
    if (domain.empty()) version = std::max(version, oldest_written_opset);
    outer.message(8, Message().bytes(1, domain).integer(2, version));
  }
  if (!all_fields(bytes, 20).empty()) log(GRAFT_LOG_WARNING, "the training_info is dropped");

  set_metadata(graph, model_key, outer.encoded());
  set_metadata(graph, graph_key, Message().copy(model.graph.message, {1, 5, 13, 14, 15}).encoded());
  if (survey.has_external_data) set_metadata(graph, external_key, "");
  set_census(graph, survey.census);
  const int64_t target = opsets.contains("") ? opsets.at("") : default_written_opset;
  set_metadata(graph, target_opset_key, cat(target));
  return target;
}

void set_census(Graph graph, const Census& census) {
  std::string lines;
  for (const auto& [op, count] : census)
    if (op != "Constant") lines += cat(count, ' ', op, '\n');
  set_metadata(graph, "census", lines);
}

OpLibrary verbatim_ops() {
  const Op leaf{.name = verbatim_op,
                .inputs = {0, Arity::any},
                .outputs = {0, Arity::any},
                .attributes = {"op", "proto", "inputs", "has_twins", "graphs", "declared"},
                .traits = 0,
                .infer = infer_verbatim};
  Op parent = leaf;
  parent.name = verbatim_parent_op;
  parent.subgraphs = Arity::any;
  return {"onnx.verbatim", "Holds the nodes that onnx.faithful keeps as they are", {leaf, parent}};
}

Draft draft_of(Node node) {
  return {{.op = std::string(node.op()),
           .inputs = node.inputs(),
           .attributes = node.attributes(),
           .output_count = node.output_count(),
           .origin = node},
          Builder(node.graph())};
}

void Scope::note_declared_types(const proto::Graph& graph) {
  for (const uint32_t field : {12, 13})
    for (const auto info : all_fields(graph.message, field))
      declared_[field_at(info, {1})] = field_at(info, {2});
}

std::vector<Value> Scope::add_faithfully(const proto::Node& node,
                                         const std::vector<Value>& inputs) const {
  const Settings settings = settings_of(node);
  const int64_t target = import_.target_opset;
  const bool is_standard = node.domain.empty();
  if (is_standard &&
      (has_own_form(node.op, inputs, settings, opset()) ||
       differs_between(node.op, std::min(opset(), target), std::max(opset(), target))))
    return add_op(node, inputs);
  // No rule would reach it after an op of unknown type.
  if (is_standard && node.op == "Identity" && inputs.size() == 1 &&
      inputs[0].dtype() == DType::undefined)
    return inputs;
  if (has_kind(settings, {Kind::graph})) return add_verbatim(node, inputs, {});

  std::vector<Value> twins;
  try {
    twins = add_op(node, inputs);
  } catch (const Error&) {
    return add_verbatim(node, inputs, {});
  }
  const bool is_plain =
      is_standard && !has_kind(settings, {Kind::tensor, Kind::sparse_tensor, Kind::type});
  if (is_plain && comes_back(twins, node.op, inputs, target)) return twins;
  return add_verbatim(node, inputs, twins);
}

std::vector<Value> Scope::add_verbatim(const proto::Node& node, const std::vector<Value>& inputs,
                                       std::vector<Value> twins) const {
  const Settings settings = settings_of(node);
  Message proto;
  proto.bytes(4, node.op).bytes(7, node.domain);
  if (!node.overload.empty()) proto.bytes(8, node.overload);
  std::vector<std::string> graphs;
  for (const auto& [name, attribute] : settings) {
    if (attribute->graph) {
      graphs.emplace_back(name);
    } else {
      proto.message(5, copy_attribute(builder_, name, *attribute, import_.path));
    }
  }
  std::vector<std::string> declared;
  for (const auto name : node.outputs)
    declared.emplace_back(declared_.contains(name) ? declared_.at(name) : "");
  const bool has_twins =
      twins.size() == declared.size() &&
      std::ranges::none_of(twins, [](Value twin) { return twin.dtype() == DType::undefined; });

  Draft draft{{.op = graphs.empty() ? verbatim_op : verbatim_parent_op,
               .inputs = inputs,
               .attributes = {{"op", std::string_view(full_name(node))},
                              {"proto", std::string_view(proto.encoded())},
                              {"inputs", inputs.size()},
                              {"has_twins", has_twins},
                              {"graphs", std::span<const std::string>(graphs)},
                              {"declared", std::span<const std::string>(declared)}},
               .output_count = declared.size(),
               .name = qualified(node.name)},
              builder_};
  if (has_twins) draft.inputs.append_range(twins);
  attach_subgraphs(*this, draft, settings);
  return draft.finish();
}

}  // namespace graft::onnx
