#include "ir/edit.h"

#include "ir/inference.h"

namespace graft::ir {
namespace {

Journal* journal_of(const Graph& graph) {
  require(graph.model->journal || !graph.model->is_in_pass,
          "a pass may edit the graph only within a rewrite");
  return graph.model->journal;
}

template <class T>
void assign(const Graph& graph, T& field, T value) {
  if (Journal* journal = journal_of(graph))
    journal->undo.emplace_back([&field, old = field] { field = old; });
  field = std::move(value);
}

Value* add_value(Graph& graph) {
  Value* value = graph.model->owned_values.add();
  value->graph = &graph;
  return value;
}

void set_contents(Value& constant, Array contents) {
  constant.contents = std::move(contents);
  const GraftTensor* tensor = constant.contents.view().raw();
  constant.type = Type(GraftType{tensor->dtype, tensor->shape, {GRAFT_RANK_UNKNOWN, {}}, tensor});
}

// A constant of another graph gets a twin here.
Value* in_scope(Graph& graph, Value* value) {
  if (!value) return nullptr;
  require(!value->producer || !value->producer->is_erased, "an erased node's output is used");
  if (value->graph == &graph) return value;
  require(value->is_constant(), "the value \"", value->name, "\" belongs to another graph");
  Value* twin = add_constant(graph, value->contents);
  twin->name = value->name;
  twin->format = value->format;
  twin->layout = value->layout;
  return twin;
}

GraftOperands& operands_of(Graph& graph, Node* user) { return user ? user->inputs : graph.results; }

void link(Graph& graph, GraftUse use, Value* value) {
  GraftOperands& operands = operands_of(graph, use.node);
  if (Value* old = operands.values[use.index]) {
    const size_t place = operands.use_indices[use.index];
    const GraftUse moved = old->uses[place] = old->uses.back();
    operands_of(graph, moved.node).use_indices[moved.index] = place;
    old->uses.pop_back();
  }
  operands.values[use.index] = value;
  if (value) {
    operands.use_indices[use.index] = value->uses.size();
    value->uses.push_back(use);
  }
}

void link_controls(Node& node, std::vector<Node*> controls) {
  for (Node* control : node.control_inputs) --control->control_user_count;
  node.control_inputs = std::move(controls);
  for (Node* control : node.control_inputs) ++control->control_user_count;
  node.graph->has_had_controls = true;
  node.graph->is_sorted = false;
}

void connect(Graph& graph, GraftUse use, Value* value) {
  Value* old = operands_of(graph, use.node).values[use.index];
  if (Journal* journal = journal_of(graph)) {
    journal->undo.emplace_back([&graph, use, old] {
      link(graph, use, old);
      graph.is_sorted = false;
    });
    if (old) journal->released.push_back(old);
    if (Node* user = use.node ? use.node : graph.parent) journal->touched.push_back(user);
  }
  link(graph, use, value);
}

void append_operand(Graph& graph, Node* user, Value* value) {
  GraftOperands& operands = operands_of(graph, user);
  const size_t index = operands.values.size();
  operands.values.push_back(nullptr);
  operands.use_indices.push_back(0);
  connect(graph, {user, index}, value);
}

bool types_clash(const Type& a, const Type& b) {
  return a.dtype() != DType::undefined && b.dtype() != DType::undefined && a.dtype() != b.dtype();
}

// Undoing an edit to a new subgraph drops it whole; an adopted one keeps its signature.
void require_open_signature(const Graph& graph) {
  const bool is_fixed_root = graph.model->is_in_pass && &graph == graph.model->root;
  require(!graph.parent && !is_fixed_root,
          "arguments and results can only be added to a new subgraph");
}

}  // namespace

Graph* add_graph(Model& model) {
  Graph* graph = model.owned_graphs.add();
  graph->model = &model;
  return graph;
}

Value* add_argument(Graph& graph, const Type& type) {
  require_open_signature(graph);
  Value* value = add_value(graph);
  value->is_argument = true;
  value->index = graph.arguments.size();
  set_type(*value, type);
  return graph.arguments.emplace_back(value);
}

Value* add_constant(Graph& graph, Array contents) {
  Value* value = add_value(graph);
  set_contents(*value, std::move(contents));
  return value;
}

void set_fallback(Value* input, Value* constant) {
  require(input && input->is_argument && input->graph == input->graph->model->root &&
              !input->graph->model->is_in_pass,
          "only a frontend can make an input of the model optional");
  require(constant && constant->is_constant(), "an input's fallback must be a constant");
  input->fallback = constant;
  const Model& model = *input->graph->model;
  if (!model.stays_an_input || model.stays_an_input(*input)) return;

  // In place and at once, so that the frontend and the shape rules see a constant from here on.
  std::vector<Value*>& arguments = input->graph->arguments;
  std::erase(arguments, input);
  for (size_t i = input->index; i < arguments.size(); ++i) arguments[i]->index = i;
  input->index = 0;
  input->is_argument = false;
  input->fallback = nullptr;
  set_contents(*input, constant->contents);
}

Node* add_node(Graph& graph, const GraftNodeInfo& info, const Node* origin) {
  Model& model = *graph.model;
  Journal* journal = journal_of(graph);
  if (!model.is_in_pass) model.allowance.spend_on(info);
  Node* node = model.owned_nodes.add();
  node->graph = &graph;
  node->op = info.op;
  node->name = info.name ? info.name : "";
  node->executor = info.executor ? info.executor : "";
  node->attributes = Attributes(info.attributes);
  if (const auto found = model.ops.find(node->op); found != model.ops.end())
    node->definition = found->second;
  model.ops_seen.insert(node->definition);
  if (origin) {
    node->origins = origin->origins;
  } else if (!model.is_in_pass && !node->name.empty()) {
    node->origins = {node->name};
  }
  graph.nodes.push_back(node);
  if (journal) {
    node->is_new = true;
    journal->added.push_back(node);
    journal->undo.emplace_back([node] {
      node->is_erased = true;
      node->graph->is_sorted = false;
    });
  }

  node->inputs.values.reserve(info.input_count);
  node->inputs.use_indices.reserve(info.input_count);
  for (Value* input : std::span(info.inputs, info.input_count))
    append_operand(graph, node, in_scope(graph, input));
  if (info.control_input_count > 0)
    set_control_inputs(*node,
                       {info.control_inputs, info.control_inputs + info.control_input_count});
  for (Graph* subgraph : std::span(info.subgraphs, info.subgraph_count)) {
    require(subgraph && !subgraph->parent && subgraph != model.root && subgraph != &graph,
            "a subgraph already belongs to a node");
    const size_t height = subgraph->height + (node->executor.empty() ? 1 : 0);  // Not for groups.
    require(height <= deepest_nesting, "subgraphs nest more than ", deepest_nesting, " deep");
    graph.height = std::max(graph.height, height);
    subgraph->parent = node;
    node->subgraphs.push_back(subgraph);
  }
  for (size_t i = 0; i < info.output_count; ++i) {
    Value* output = node->outputs.emplace_back(add_value(graph));
    output->producer = node;
    output->index = i;
  }
  infer(*node);
  return node;
}

void add_result(Graph& graph, Value* value, const std::string& name, const Type& declared) {
  require_open_signature(graph);
  require(value != nullptr, "a result is missing");
  append_operand(graph, nullptr, in_scope(graph, value));
  graph.result_names.push_back(name);
  graph.declared_results.push_back(declared);
}

void set_use(Graph& graph, GraftUse use, Value* value) {
  Graph& scope = use.node ? *use.node->graph : graph;
  require(use.index < operands_of(scope, use.node).values.size() && (value || use.node),
          "there is no use ", use.index, " to set");
  Value* old = operands_of(scope, use.node).values[use.index];
  if (Journal* journal = journal_of(scope); journal && old && !(use.node && use.node->is_new))
    journal->rewired.emplace_back(use, old);
  if (value && old && use.node && use.node->expected_shapes.contains(use.index) &&
      types_clash(old->type, value->type))
    use.node->fail_on_edge(use.index, *value);
  connect(scope, use, in_scope(scope, value));
  scope.is_sorted = false;
}

void replace_uses(Value* value, Value* replacement) {
  require(value && replacement, "a value to replace, or its replacement, is missing");
  if (value == replacement || value->uses.empty()) return;
  const Type& before = value->type;
  const Type& after = replacement->type;
  if (types_clash(before, after) ||
      (before.has_rank() && after.has_rank() && differ(before.shape(), after.shape())))
    fail("it replaces \"", value->name, "\", a ", before, ", by a ", after);

  Graph& graph = *value->graph;
  replacement = in_scope(graph, replacement);
  if (replacement->name.empty() && !replacement->is_argument)
    set_label(*replacement, GRAFT_LABEL_NAME, value->name);
  for (const GraftUse use : std::vector(value->uses))
    if (!use.node || !use.node->is_new) set_use(graph, use, replacement);
}

void set_label(Value& value, GraftLabel label, const std::string& text) {
  static constexpr std::array fields{&Value::name, &Value::format, &Value::layout, &Value::device};
  std::string& field = value.*fields.at(label);
  if (field != text) assign(*value.graph, field, text);
}

void set_control_inputs(Node& node, std::vector<Node*> controls) {
  for (const Node* control : controls)
    require(control && control->graph == node.graph, "a control input is in another graph");
  if (Journal* journal = journal_of(*node.graph)) {
    journal->undo.emplace_back([&node, old = node.control_inputs] { link_controls(node, old); });
    journal->sets_controls |= !node.is_new;
  }
  link_controls(node, std::move(controls));
}

void set_expected_shape(Node& node, size_t input, const GraftShape* shape) {
  require(input < node.inputs.values.size(), "there is no input ", input);
  require(!shape || (shape->rank >= 0 && shape->rank <= GRAFT_MAX_RANK),
          "an expected shape needs a rank");
  const auto declare = [&node, input](const std::optional<ExpectedShape>& expected) {
    const bool did_differ = node.differing_shape(input) != nullptr;
    node.expected_shapes.erase(input);
    if (expected) node.expected_shapes.emplace(input, *expected);
    if (did_differ || node.differing_shape(input)) infer(node);
  };
  if (Journal* journal = journal_of(*node.graph)) {
    const auto found = node.expected_shapes.find(input);
    const auto old =
        found == node.expected_shapes.end() ? std::nullopt : std::optional(found->second);
    journal->undo.emplace_back([declare, old] { declare(old); });
  }
  declare(shape ? std::optional(ExpectedShape{*shape, node.graph->model->pass}) : std::nullopt);
}

void erase_node(Node& node) {
  if (node.is_erased) return;
  if (node.is_used()) fail(node.describe(), " is erased while it is still used");
  Graph& graph = *node.graph;
  for (size_t i = 0; i < node.inputs.values.size(); ++i) connect(graph, {&node, i}, nullptr);
  if (!node.control_inputs.empty()) set_control_inputs(node, {});
  node.is_erased = true;
  graph.is_sorted = false;
  if (Journal* journal = journal_of(graph)) {
    journal->erased.push_back(&node);
    journal->undo.emplace_back([&node] {
      node.is_erased = false;
      node.graph->nodes.push_back(&node);  // A sort may have dropped it; the next drops a repeat.
      node.graph->is_sorted = false;
    });
  }
}

}  // namespace graft::ir
