#include "scope.h"

#include <graft/pass.h>

namespace graft::tensorflow {
namespace {

// Of calls. It keeps a function that calls itself from overflowing the stack.
constexpr int max_depth = 64;

// Each node has a copy of its conditions and gates, so more than this many are summed up in one.
constexpr size_t most_conditions = 64;

// An error that already names its node.
class NodeError : public Error {
 public:
  using Error::Error;
};

// A function's nodes name an output by its group. These are the groups that do not come first.
constexpr std::tuple<std::string_view, std::string_view, size_t> later_groups[] = {
    {"Switch", "output_true", 1},
    {"Merge", "value_index", 1},
    {"TopK", "indices", 1},
    {"Unique", "idx", 1},
    {"Unique", "count", 2},
    {"FusedBatchNorm", "batch_mean", 1},
    {"FusedBatchNorm", "batch_variance", 2},
    {"FusedBatchNorm", "reserve_space", 3},
    {"NonMaxSuppressionV4", "valid_outputs", 1},
    {"NonMaxSuppressionV5", "selected_scores", 1},
    {"NonMaxSuppressionV5", "valid_outputs", 2},
    {"TensorArrayV3", "flow", 1},
    {"Tensor", "lengths", 1}};

bool is_loop_boundary(std::string_view op) {
  return op == "Enter" || op == "Exit" || op == "NextIteration";
}

}  // namespace

size_t Scope::first_of_group(const proto::Reference& reference) const {
  const proto::Node* node = reference.group.empty() ? nullptr : graph_->find(reference.node);
  if (!node) return 0;
  if (import_.has_function(node->op)) {
    const auto& names = function(node->op).result_names;
    return std::ranges::find(names, reference.group) - names.begin();
  }
  for (const auto& [op, group, first] : later_groups)
    if (node->op.starts_with(op) && reference.group.starts_with(group)) return first;
  return 0;
}

const Scope::Edge& Scope::edge(const proto::Reference& reference) const {
  const auto& outputs = entries_.at(reference.node).outputs;
  const size_t index = first_of_group(reference) + reference.index;
  require(index < outputs.size(), "node \"", reference.node, "\" has no output ", index);
  return outputs[index];
}

Value Scope::gated(const Edge& edge) const {
  if (edge.gates.empty()) return edge.value;
  NodeSpec spec{"Identity", {edge.value}};
  spec.name = edge.value.name();
  for (const Gate& gate : edge.gates) spec.control_inputs.push_back(gate.node);
  return builder_.add(spec).output();
}

// A Switch is live whichever output is, so it cannot stand for one of them.
Scope::Gate Scope::gate_on(const Edge& edge) const {
  const Node producer = edge.value.producer();
  if (producer && !producer.is("Switch")) return {producer, edge.conditions};
  return {builder_.add("Identity", {edge.value}).producer(), edge.conditions};
}

Scope::Gate Scope::joined(const std::vector<Gate>& gates, const Conditions& conditions) const {
  return {gated({builder_.scalar(true), {}, gates}).producer(), conditions};
}

Draft Scope::draft_of(const proto::Node& node) const {
  return {node, *this, builder_, cat(prefix_, node.name), is_in_loop_};
}

Scope::Entry Scope::read_node(const proto::Node& node) const {
  Draft draft = draft_of(node);
  Conditions conditions;
  std::vector<Gate> gates;
  for (const auto& input : node.inputs) {
    const Edge& source = edge(input);
    draft.inputs.push_back(source.value);
    conditions.insert_range(source.conditions);
    gates.append_range(source.gates);
  }
  if (node.op == "ControlTrigger") return {};
  if (node.op == "Enter" && draft.flag("is_constant") && draft.input(0).constant())
    return {{{draft.input(0)}}};

  for (const auto control : node.controls)
    if (const auto found = entries_.find(control); found != entries_.end())
      gates.append_range(found->second.gates);
  // Most gates add no condition to those of the data, and would only hinder the passes.
  std::erase_if(gates, [&](const Gate& gate) {
    const size_t before = conditions.size();
    conditions.insert_range(gate.conditions);
    return conditions.size() == before;
  });
  if (is_loop_boundary(node.op)) {
    draft.inputs = {gated({draft.input(0), {}, gates})};
  } else {
    for (const Gate& gate : gates) draft.controls.push_back(gate.node);
  }

  const Values values = import_.translation(node.op)(draft);
  if (node.op == "Exit" || conditions.size() > most_conditions) conditions = {{&node, 0}};

  Entry entry;
  const auto computed = std::ranges::find_if(values, [&](Value value) {
    return value.producer() && !std::ranges::contains(draft.inputs, value);
  });
  if (computed == values.end()) {
    entry.gates = gates;
    for (const auto& input : node.inputs)
      if (!edge(input).conditions.empty()) entry.gates.push_back(gate_on(edge(input)));
    if (entry.gates.size() > most_conditions) entry.gates = {joined(entry.gates, conditions)};
  } else if (!conditions.empty()) {
    entry.gates = {{computed->producer(), conditions}};
  }

  for (const Value value : values) {
    Edge output = value.constant() ? Edge{value, {}, entry.gates} : Edge{value, conditions};
    if (node.is_switch()) {
      output.conditions.emplace(draft.input(1).raw(), entry.outputs.size());
      if (draft.input(0).constant()) output = {draft.input(0), {}, {gate_on(output)}};
    }
    entry.outputs.push_back(std::move(output));
  }
  return entry;
}

// A back edge has the loop's entry standing in for it, until `close_loop`.
Scope::Entry Scope::read_merge(const proto::Node& node) const {
  Values inputs;
  Value entry;
  for (const auto& input : node.inputs) {
    inputs.push_back(is_back_edge(*graph_, node, input) ? Value() : result(input));
    if (!entry) entry = inputs.back();
  }
  require(bool(entry), "it has no input from outside its loop");
  std::ranges::replace(inputs, Value(), entry);
  const Values values = draft_of(node).add({"Merge", inputs, {}, 2});
  const Conditions conditions{{&node, 0}};
  return {{{values[0], conditions}, {values[1], conditions}}, {{values[0].producer(), conditions}}};
}

void Scope::close_loop(const proto::Node& merge) const {
  const Node node = entries_.at(merge.name).outputs[0].value.producer();
  for (size_t i = 0; i < merge.inputs.size(); ++i)
    if (is_back_edge(*graph_, merge, merge.inputs[i]))
      Rewriter(builder_.graph()).set_use({node, i}, result(merge.inputs[i]));
}

void Scope::read(const proto::Graph& graph, const Import::Order& order) {
  graph_ = &graph;
  for (const proto::Node* node : order) is_in_loop_ |= node->op == "NextIteration";
  for (const proto::Node* node : order) {
    if (entries_.contains(node->name)) continue;
    const std::string name = cat(prefix_, node->name);
    try {
      const Entry& entry = entries_[node->name] =
          node->op == "Merge" ? read_merge(*node) : read_node(*node);
      for (size_t i = 0; i < entry.outputs.size(); ++i)
        if (const Value value = entry.outputs[i].value; value.name().empty())
          Builder::set_name(value, i == 0 ? name : cat(name, ':', i));
    } catch (const NodeError&) {
      throw;
    } catch (const Error& error) {
      throw NodeError(cat("node \"", name, "\" (", node->op, "): ", error.what()));
    }
  }
  for (const proto::Node* node : order)
    if (node->op == "Merge") close_loop(*node);
}

Values Scope::call(const Draft& caller, std::string_view name, Builder builder,
                   const Values& arguments, bool repeats) const {
  const auto& [body, names, results] = function(name);
  require(depth_ < max_depth, "calls nest more than ", max_depth, " deep; does function \"", name,
          "\" call itself?");
  require(arguments.size() == body.arguments.size(), "function \"", name, "\" takes ",
          body.arguments.size(), " arguments and is given ", arguments.size());
  Scope inner(import_, builder);
  inner.prefix_ = caller.name + '/';
  inner.depth_ = depth_ + 1;
  inner.is_in_loop_ = is_in_loop_ || repeats;
  for (size_t i = 0; i < arguments.size(); ++i) {
    require(!body.places.contains(body.arguments[i]), "function \"", name,
            "\" has a node and an argument named \"", body.arguments[i], '"');
    inner.bind(body.arguments[i], arguments[i]);
  }
  inner.read(body, import_.order(body, results));

  Values values;
  for (const auto& reference : results) {
    const Value value = inner.result(reference);
    const bool must_wait = builder.graph() == builder_.graph() && !caller.controls.empty();
    values.push_back(must_wait ? caller.add("Identity", {value}) : value);
  }
  return values;
}

}  // namespace graft::tensorflow
