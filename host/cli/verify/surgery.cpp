#include "verify/surgery.h"

#include <cmath>

#include "ir/dims.h"
#include "ir/edit.h"
#include "ir/inference.h"
#include "tools/random_inputs.h"

namespace graft::cli {
namespace {

void copy_labels(const ir::Value& from, ir::Value& to) {
  std::tie(to.name, to.format, to.layout, to.device) =
      std::tie(from.name, from.format, from.layout, from.device);
}

// Copies nodes into another graph.
class Transplant {
 public:
  explicit Transplant(ir::Graph& target) : target_(target) {}

  void bind(const ir::Value* value, ir::Value* twin) { values_[value] = twin; }
  bool knows(const ir::Value* value) const { return values_.contains(value); }

  // Null for a back edge whose source is yet to come.
  ir::Value* twin_of(const ir::Value* value) {
    if (!value || knows(value)) return values_[value];
    if (value->producer) return nullptr;
    ir::Value* constant = values_[value] = ir::add_constant(target_, value->contents);
    copy_labels(*value, *constant);
    return constant;
  }

  ir::Node& copy(const ir::Node& node, std::vector<ir::Node*> controls = {}) {
    std::vector<ir::Value*> inputs(node.inputs.values.size());
    std::ranges::transform(node.inputs.values, inputs.begin(),
                           [&](const ir::Value* input) { return twin_of(input); });
    std::vector<ir::Graph*> subgraphs = node.subgraphs;
    for (ir::Graph*& subgraph : subgraphs) subgraph = ir::copy_graph(*target_.model, *subgraph);
    for (const ir::Node* control : node.control_inputs)
      if (nodes_.contains(control)) controls.push_back(nodes_.at(control));

    GraftNodeInfo info{sizeof(GraftNodeInfo), node.op.c_str(), node.name.c_str(),
                       inputs.data(),         inputs.size(),   node.outputs.size(),
                       node.attributes.raw()};
    info.subgraphs = subgraphs.data();
    info.subgraph_count = subgraphs.size();
    info.control_inputs = controls.data();
    info.control_input_count = controls.size();
    info.executor = node.executor.c_str();
    ir::Node& twin = *(nodes_[&node] = ir::add_node(target_, info, &node));
    for (const auto& [input, expected] : node.expected_shapes)
      ir::set_expected_shape(twin, input, &expected.shape);
    for (const ir::Value* output : node.outputs)
      copy_labels(*output, *(values_[output] = twin.outputs[output->index]));
    return twin;
  }

  void close_loops() {
    for (const auto& [node, twin] : nodes_)
      for (size_t i = 0; i < node->inputs.values.size(); ++i)
        if (!twin->inputs.values[i])
          ir::set_use(target_, {twin, i}, twin_of(node->inputs.values[i]));
  }

 private:
  ir::Graph& target_;
  std::unordered_map<const ir::Value*, ir::Value*> values_;
  std::unordered_map<const ir::Node*, ir::Node*> nodes_;
};

// An input's dimensions can be sizes and names, but not expressions.
Type as_input(const Type& type) {
  if (!type.has_rank()) return type.without_contents();
  Shape shape = type.shape();
  for (Dim& dim : shape)
    if (!dim.is_static() && ir::symbol_name(dim.raw()).empty()) dim = Dim::unknown();
  return type.with_shape(shape);
}

}  // namespace

bool is_group(const ir::Node& node) {
  return !node.executor.empty() && node.subgraphs.size() == 1 &&
         node.subgraphs[0]->arguments.size() == node.inputs.values.size() &&
         node.subgraphs[0]->results.values.size() == node.outputs.size();
}

void dissolve(ir::Node& group) {
  ir::Graph& body = *group.subgraphs.at(0);
  Transplant transplant(*group.graph);
  for (const ir::Value* argument : body.arguments) {
    transplant.bind(argument, group.inputs.values[argument->index]);
    const auto expected = group.expected_shapes.find(argument->index);
    if (expected == group.expected_shapes.end()) continue;
    for (const GraftUse use : argument->uses)
      if (use.node) use.node->expected_shapes.emplace(use.index, expected->second);
  }
  ir::Node* last = nullptr;
  for (const ir::Node* node : body.sorted()) last = &transplant.copy(*node, group.control_inputs);
  for (ir::Value* output : group.outputs)
    ir::replace_uses(output, transplant.twin_of(body.results.values[output->index]));
  for (size_t i = 0; group.control_user_count > 0; ++i) {
    ir::Node& waiter = *group.graph->nodes.at(i);
    std::vector<ir::Node*> controls = waiter.control_inputs;
    std::ranges::replace(controls, &group, last);
    ir::set_control_inputs(waiter, controls);
  }
  ir::erase_node(group);
}

Slice slice(ir::Graph& graph, const NodeSet& nodes, const std::vector<const ir::Value*>& outputs) {
  Slice part{std::make_unique<ir::Model>(graph.model->libraries, graph.model->layouts)};
  part.model->symbol_count = graph.model->symbol_count;
  ir::Graph& root = *part.model->root;
  Transplant transplant(root);
  const auto take_in = [&](const ir::Value* value) {
    const bool is_given = value && !value->type.constant() && !nodes.contains(value->producer);
    if (!is_given || transplant.knows(value)) return;
    ir::Value* argument = ir::add_argument(root, as_input(value->type));
    // Inputs are given by name, and a graph's values need not have distinct ones.
    const auto is_namesake = [&](const ir::Value* other) { return other->name == value->name; };
    const bool is_free = std::ranges::none_of(root.arguments, is_namesake);
    argument->name = is_free ? value->name : cat(value->name, "input_", argument->index);
    transplant.bind(value, argument);
    part.inputs.push_back(value);
  };

  for (const ir::Node* node : graph.sorted()) {
    if (!nodes.contains(node)) continue;
    std::ranges::for_each(node->inputs.values, take_in);
    transplant.copy(*node);
  }
  transplant.close_loops();
  for (const ir::Value* output : outputs) {
    take_in(output);
    const std::string name =
        output->name.empty() ? cat("output_", root.result_names.size()) : output->name;
    ir::add_result(root, transplant.twin_of(output), name, Type());
  }
  ir::infer_all(*part.model);
  return part;
}

std::vector<const ir::Value*> outputs_of(ir::Graph& graph, const NodeSet& nodes) {
  std::vector<const ir::Value*> outputs;
  const auto is_outside = [&](GraftUse use) { return !nodes.contains(use.node); };
  for (const ir::Node* node : graph.sorted())
    for (const ir::Value* output : node->outputs)
      if (nodes.contains(node) && std::ranges::any_of(output->uses, is_outside))
        outputs.push_back(output);
  return outputs;
}

void nudge_weights(ir::Model& model) {
  constexpr int64_t longest_parameter = 8;  // Such as the scales of a Resize, which set shapes.
  for (ir::Node* node : ir::all_nodes(model)) {
    for (size_t i = 0; i < node->inputs.values.size(); ++i) {
      const ir::Value* input = node->inputs.values[i];
      if (input && input->is_constant() && input->type.constant().count() > longest_parameter)
        ir::set_use(*node->graph, {node, i},
                    ir::add_constant(*node->graph, nudged(input->contents)));
    }
  }
}

Array nudged(const Array& array) {
  if (array.view().dtype() != DType::f32) return array;
  constexpr int64_t period = 4099;
  static const Array shifts = tools::random_array(DType::f32, {period}, 0);
  const float* shift = shifts.view().data<float>();
  Array moved(*array.view().raw());
  float* items = moved.view().data<float>();
  for (int64_t i = 0; i < moved.view().count(); ++i)
    if (items[i] != std::trunc(items[i])) items[i] *= 1 + 1e-5F * shift[i % period];
  return moved;
}

}  // namespace graft::cli
