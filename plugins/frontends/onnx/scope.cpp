#include "scope.h"

#include "attributes.h"
#include "control.h"
#include "tensors.h"
#include "versions.h"

namespace graft::onnx {
namespace {

// Functions that call each other twice can describe any amount of work, even if they add no node.
constexpr size_t max_inlined_nodes = 1'000'000;

// Omitted outputs at the end do not count, except that Split's say how many parts there are.
size_t output_count_of(const proto::Node& node) {
  size_t count = node.outputs.size();
  while (node.op != "Split" && count > 1 && node.outputs[count - 1].empty()) --count;
  return count;
}

// In nodes, of which one with very many operands counts as several.
size_t weight_of(const proto::Graph& graph) {
  size_t operands = 0;
  for (const proto::Node& node : graph.nodes)
    operands += node.inputs.size() + node.outputs.size() + node.attributes.size();
  return graph.nodes.size() + (operands + graph.inputs.size() + graph.outputs.size()) / 32;
}

}  // namespace

Import::Import(const proto::Model& model, std::string model_path) : path(std::move(model_path)) {
  if (model.opsets.contains("")) opset = model.opsets.at("");
  for (const auto& function : model.functions)
    functions[{function.domain, function.name, function.overload}] = &function;
}

Scope Scope::nested(Builder builder, const Call* call) const {
  require(depth_ < proto::max_depth, "calls and subgraphs nest more than ", proto::max_depth,
          " deep");
  Scope scope(import_, builder);
  scope.call_ = call;
  scope.depth_ = depth_ + 1;
  return scope;
}

Scope Scope::for_subgraph() const { return nested(builder_.subgraph(), call_); }

std::string Scope::qualified(std::string_view name) const {
  return call_ ? cat(call_->prefix, '/', name) : std::string(name);
}

int64_t Scope::opset() const {
  if (call_ && call_->function->opsets.contains("")) return call_->function->opsets.at("");
  require(import_.opset.has_value(), "the model is damaged: it names no opset for ONNX's own ops");
  return *import_.opset;
}

void Scope::define(std::string_view name, Value value) {
  Builder::set_name(value, qualified(name));
  bind(name, value);
}

void Scope::initialize(std::string_view name, Value constant) {
  const auto input = values_.find(name);
  if (input == values_.end() || !input->second.is_argument()) return define(name, constant);
  Builder::set_name(constant, name);
  Builder::set_fallback(input->second, constant);
}

Value Scope::find(std::string_view name) const {
  const auto found = values_.find(name);
  require(found != values_.end(), "nothing defines the value \"", name, "\"");
  return found->second;
}

void Scope::read(const proto::Graph& graph) {
  if (call_) import_.inlined_nodes += weight_of(graph);
  require(import_.inlined_nodes <= max_inlined_nodes, "the model's functions expand to more than ",
          max_inlined_nodes, " nodes");

  values_.reserve(graph.nodes.size() + graph.initializers.size());
  if (import_.target_opset > 0) note_declared_types(graph);
  for (const auto& tensor : graph.initializers)
    initialize(tensor.name, add_constant(builder_, tensor, import_.path));
  for (const auto& sparse : graph.sparse_initializers)
    initialize(sparse.values.name, add_constant(builder_, sparse, import_.path));
  for (const auto& node : graph.nodes) {
    try {
      read(node);
    } catch (const Error& error) {
      fail("node \"", node.name, "\" (", node.op, "): ", error.what());
    }
  }
}

std::vector<Value> Scope::results(const proto::Graph& graph) const {
  std::vector<Value> values;
  values.reserve(graph.outputs.size());
  for (const auto& output : graph.outputs) {
    values.push_back(find(output.name));
    require(bool(values.back()), "output \"", output.name, "\" is an input that is omitted");
  }
  return values;
}

void Scope::read(const proto::Node& node) {
  std::vector<Value> inputs;
  inputs.reserve(node.inputs.size());
  for (const auto name : node.inputs) inputs.push_back(name.empty() ? Value() : find(name));
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();

  const auto function = import_.functions.find({node.domain, node.op, node.overload});
  const bool is_call = function != import_.functions.end();
  const auto outputs = is_call                    ? inline_call(*function->second, node, inputs)
                       : import_.target_opset > 0 ? add_faithfully(node, inputs)
                                                  : add_op(node, inputs);

  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    require(i < outputs.size(), "it names ", node.outputs.size(), " outputs, but has only ",
            outputs.size());
    // An input that a function hands back keeps its name.
    if (is_call && std::ranges::contains(inputs, outputs[i])) {
      bind(node.outputs[i], outputs[i]);
    } else {
      define(node.outputs[i], outputs[i]);
    }
  }
}

Settings Scope::settings_of(const proto::Node& node) const {
  Settings settings;
  for (const auto& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      settings[attribute.name] = &attribute;
      continue;
    }
    require(call_ != nullptr, "attribute \"", attribute.name, "\" refers to a function's, \"",
            attribute.reference, "\", outside any function");
    const auto given = call_->settings.find(attribute.reference);
    if (given != call_->settings.end()) settings[attribute.name] = given->second;
  }
  return settings;
}

std::vector<Value> Scope::add_op(const proto::Node& node, const std::vector<Value>& inputs) const {
  const Settings settings = settings_of(node);
  const bool is_standard = node.domain.empty();
  if (is_standard && node.op == "Constant") return {constant_of(builder_, settings, import_.path)};

  Draft draft{{.op = is_standard ? std::string(node.op) : cat(node.domain, '.', node.op),
               .inputs = inputs,
               .output_count = output_count_of(node),
               .name = qualified(node.name)},
              builder_};
  set_attributes(draft, settings, import_.path);
  if (draft.op == "If") return add_if(*this, draft, settings);
  if (draft.op == "Loop") return add_loop(*this, draft, settings);
  if (draft.op == "SequenceMap") return add_sequence_map(*this, draft, settings);
  if (draft.op == "Scan" && opset() < 9) return add_batched_scan(*this, draft, settings);
  if (draft.op == "Scan") return add_scan(*this, draft, settings);
  if (draft.op == "ai.onnx.preview.FlexAttention")
    return add_flex_attention(*this, draft, settings);
  attach_subgraphs(*this, draft, settings);
  if (is_standard) upgrade(draft, opset());
  std::vector<Value> outputs = draft.finish();
  // The mask had the type of the data. The table of versions changes only what goes into a node.
  if (draft.op == "Dropout" && opset() < 10 && outputs.size() == 2)
    outputs[1] = draft.add_step("CastLike", {outputs[1], draft.required_input(0)});
  return outputs;
}

std::vector<Value> Scope::inline_call(const proto::Function& function, const proto::Node& node,
                                      const std::vector<Value>& inputs) const {
  for (const Call* call = call_; call; call = call->caller)
    require(call->function != &function, "function \"", function.name, "\" is recursive");
  const proto::Graph& body = function.body;
  require(inputs.size() <= body.inputs.size(), "it has ", inputs.size(),
          " inputs; the function takes ", body.inputs.size());

  Call call{&function, call_, settings_of(node), qualified(node.name)};
  for (const auto& fallback : function.defaults) call.settings.emplace(fallback.name, &fallback);
  for (const auto& [name, attribute] : call.settings) {
    require(attribute->reference.empty(), "the default of attribute \"", name, "\" has no value");
    require(!attribute->graph || attribute->graph->captures.empty(), "attribute \"", name,
            "\" passes a function a graph that uses outer values, which is not supported");
  }

  Scope scope = nested(builder_, &call);
  for (size_t i = 0; i < body.inputs.size(); ++i)
    scope.bind(body.inputs[i].name, i < inputs.size() ? inputs[i] : Value());
  scope.read(body);
  return scope.results(body);
}

}  // namespace graft::onnx
