#include "control.h"

#include <numeric>
#include <unordered_set>

namespace graft::onnx {
namespace {

struct Body {
  const proto::Graph* graph;
  std::vector<Type> arguments;  // Before those for the captures.
  // Given the results, may replace them.
  std::function<void(const Draft& step, std::vector<Value>& results)> adapt;
};

bool is_optional(DType dtype) { return outer_of(dtype) == DType::optional; }

const proto::Graph* graph_of(const Settings& settings, std::string_view name) {
  const auto found = settings.find(name);
  require(found != settings.end() && found->second->graph, "it has no graph \"", name, "\"");
  return found->second->graph.get();
}

// Constants are usable from any graph.
bool needs_operand(Value value) { return value && !value.constant(); }

void pass_captures(Draft& node, const Scope& scope, const proto::Names& captures) {
  for (const auto name : captures)
    if (const Value value = scope.find(name); needs_operand(value)) node.inputs.push_back(value);
}

// The other end of pass_captures. Only the names that `graph` itself captures become known.
void take_captures(Scope& inner, const Scope& outer, const proto::Names& captures,
                   const proto::Graph& graph) {
  std::unordered_map<std::string_view, Value> captured;
  for (const auto name : captures) {
    Value& value = captured[name] = outer.find(name);
    if (needs_operand(value))
      value = inner.builder().argument(value.type().without_contents(), value.name());
  }
  for (const auto name : graph.captures) inner.bind(name, captured.at(name));
}

Graph read_body(const Scope& outer, const Draft& node, const Body& body,
                const proto::Names& captures) {
  const proto::Graph& graph = *body.graph;
  require(graph.inputs.size() == body.arguments.size(), "its subgraph has ", graph.inputs.size(),
          " inputs; it needs ", body.arguments.size());
  Scope scope = outer.for_subgraph();
  const Draft step{{.name = node.name}, scope.builder()};

  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    Value argument = scope.builder().argument(body.arguments[i]);
    // A loop's body may declare its counter and its condition as lists of one.
    if (body.arguments[i].has_rank(0) && graph.inputs[i].type.has_rank(1))
      argument = step.add_step("Reshape", {argument, step.ints({1})});
    scope.define(graph.inputs[i].name, argument);
  }
  take_captures(scope, outer, captures, graph);

  scope.read(graph);
  std::vector<Value> results = scope.results(graph);
  if (body.adapt) body.adapt(step, results);
  for (size_t i = 0; i < results.size(); ++i)
    scope.builder().result(results[i], {}, graph.outputs[i].type);
  return scope.builder().graph();
}

// Every body takes all that any of them captures.
void attach(const Scope& scope, Draft& node, const std::vector<Body>& bodies) {
  proto::Names captures;
  std::unordered_set<std::string_view> seen;
  for (const Body& body : bodies)
    for (const auto name : body.graph->captures)
      if (seen.insert(name).second) captures.push_back(name);

  for (const Body& body : bodies) node.subgraphs.push_back(read_body(scope, node, body, captures));
  pass_captures(node, scope, captures);
}

// Its shape may change from one iteration to the next.
Type carried_type(Value initial) { return Type(initial.dtype()); }

Type slice_type(Value scanned) {
  const Type type = scanned.type();
  return type.has_rank() ? type.with_shape(type.shape().slice(1)) : Type(type.dtype());
}

Value move_axis(const Draft& node, Value value, int64_t from, int64_t to) {
  if (from == to) return value;
  require(value.type().has_rank(), "scanning along an axis other than 0 needs a known rank");
  const size_t rank = value.type().rank();
  Sizes perm = Sizes::filled(rank, 0);
  std::ranges::iota(perm, 0);
  const size_t moved = normalize_axis(from, rank);
  perm.erase(moved);
  perm.insert(normalize_axis(to, rank), moved);
  return node.add_step("Transpose", {value}, {{"perm", Ints(perm)}});
}

std::vector<int64_t> take_axes(Draft& scan, const char* name, size_t count) {
  const Ints given = scan.attributes.ints(name);
  require(given.empty() || given.size() == count, "attribute \"", name, "\" has ", given.size(),
          " axes; it needs ", count);
  std::vector<int64_t> axes(given.begin(), given.end());
  axes.resize(count);
  scan.attributes.erase(name);
  return axes;
}

}  // namespace

std::vector<Value> add_if(const Scope& scope, Draft& node, const Settings& settings) {
  const Value condition = node.required_input(0);
  require(node.inputs.size() == 1, "it has ", node.inputs.size(), " inputs; it needs 1");
  if (!condition.type().has_rank(0))
    node.inputs[0] = node.add_step("Reshape", {condition, node.ints({})});

  const proto::Graph* then_branch = graph_of(settings, "then_branch");
  node.output_count = then_branch->outputs.size();
  attach(scope, node, {{then_branch}, {graph_of(settings, "else_branch")}});
  return node.finish();
}

std::vector<Value> add_loop(const Scope& scope, Draft& node, const Settings& settings) {
  Body body{graph_of(settings, "body"), {Type(DType::i64, {}), Type(DType::boolean, {})}};
  if (node.inputs.size() < 2) node.inputs.resize(2);
  for (size_t i = 2; i < node.inputs.size(); ++i)
    body.arguments.push_back(carried_type(node.required_input(i)));

  const size_t carried = node.inputs.size() - 2;
  const size_t results = body.graph->outputs.size();
  require(results > carried, "its body has ", results, " outputs; it needs at least ", carried + 1);
  node.attributes.set({"num_carried", carried});
  node.output_count = results - 1;

  // A value may enter as an optional and leave the body as its element; it travels as the optional.
  std::vector<size_t> wrapped;
  body.adapt = [&](const Draft& step, std::vector<Value>& values) {
    for (size_t i = 0; i < carried; ++i) {
      if (!is_optional(node.inputs[2 + i].dtype()) || is_optional(values[1 + i].dtype())) continue;
      values[1 + i] = step.add_step("Optional", {values[1 + i]});
      wrapped.push_back(i);
    }
  };
  attach(scope, node, {body});
  std::vector<Value> outputs = node.finish();
  for (const size_t i : wrapped) outputs[i] = node.add_step("OptionalGetElement", {outputs[i]});
  return outputs;
}

// SequenceMap(xs, others...)  =>  a Loop over xs that appends the body's results to empty sequences
std::vector<Value> add_sequence_map(const Scope& scope, Draft& node, const Settings& settings) {
  const proto::Graph& body = *graph_of(settings, "body");
  require(body.inputs.size() == node.inputs.size(), "its body has ", body.inputs.size(),
          " inputs; it needs ", node.inputs.size());
  const Value length = node.add_step("SequenceLength", {node.required_input(0)});
  Body item{&body};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Type type = node.required_input(i).type();
    item.arguments.push_back(is_container(type.dtype()) ? Type(inner_of(type.dtype()))
                                                        : type.without_contents());
  }
  attach(scope, node, {item});
  const Graph mapping = node.subgraphs[0];

  const Draft step{{.name = node.name}, scope.builder().subgraph()};
  Draft loop{{.op = "Loop",
              .inputs = {length, {}},
              .attributes = {{"num_carried", body.outputs.size()}},
              .output_count = body.outputs.size(),
              .subgraphs = {step.builder.graph()},
              .name = node.name},
             node.builder};
  const Value index = step.builder.argument(Type(DType::i64, {}));
  step.builder.result(step.builder.argument(Type(DType::boolean, {})));
  std::vector<Value> sequences;
  for (const Value result : mapping.results()) {
    loop.inputs.push_back(node.add_step("SequenceEmpty", {}, {{"dtype", result.dtype()}}));
    sequences.push_back(step.builder.argument(carried_type(loop.inputs.back())));
  }
  std::vector<Value> arguments;
  for (const Value input : node.inputs) {
    loop.inputs.push_back(input);
    const Value whole = step.builder.argument(input.type().without_contents());
    const bool is_mapped = arguments.size() < body.inputs.size() && is_container(input.dtype());
    arguments.push_back(is_mapped ? step.add_step("SequenceAt", {whole, index}) : whole);
  }
  const std::vector<Value> items = step.builder.inline_graph(mapping, arguments);
  for (size_t i = 0; i < items.size(); ++i)
    step.builder.result(step.add_step("SequenceInsert", {sequences[i], items[i]}));
  return loop.finish();
}

std::vector<Value> add_scan(const Scope& scope, Draft& node, const Settings& settings) {
  Body body{graph_of(settings, "body")};
  const auto scanned = static_cast<size_t>(node.attributes.integer("num_scan_inputs"));
  require(scanned >= 1 && scanned <= node.inputs.size(), "num_scan_inputs must be from 1 to ",
          node.inputs.size());
  const size_t states = node.inputs.size() - scanned;
  node.output_count = body.graph->outputs.size();
  require(node.output_count >= states, "its body has ", node.output_count,
          " outputs; it needs at least ", states);
  const auto input_axes = take_axes(node, "scan_input_axes", scanned);
  const auto output_axes = take_axes(node, "scan_output_axes", node.output_count - states);
  node.attributes.set({"num_states", states});

  for (size_t i = 0; i < states; ++i)
    body.arguments.push_back(node.required_input(i).type().without_contents());
  for (size_t i = states; i < node.inputs.size(); ++i) {
    node.inputs[i] = move_axis(node, node.required_input(i), input_axes[i - states], 0);
    body.arguments.push_back(slice_type(node.inputs[i]));
  }
  attach(scope, node, {body});

  std::vector<Value> outputs = node.finish();
  for (size_t i = states; i < outputs.size(); ++i)
    outputs[i] = move_axis(node, outputs[i], 0, output_axes[i - states]);
  return outputs;
}

// Scan(_, states..., inputs...)  =>  a Scan along the batch, whose body scans one item of it
std::vector<Value> add_batched_scan(const Scope& scope, Draft& node, const Settings& settings) {
  require(!node.input(0), "sequence_lens is not supported; export with opset 9 or later");
  const proto::Graph& body = *graph_of(settings, "body");
  Scope item_scope = scope.for_subgraph();
  Draft item{{.op = "Scan", .attributes = node.attributes, .name = node.name},
             item_scope.builder()};
  item.attributes.erase("directions")
      .set({"scan_input_directions", node.attributes.ints("directions")});
  for (size_t i = 1; i < node.inputs.size(); ++i)
    item.inputs.push_back(item.builder.argument(slice_type(node.required_input(i))));
  take_captures(item_scope, scope, body.captures, body);
  for (const Value result : add_scan(item_scope, item, settings)) item.builder.result(result);

  node.inputs.erase(node.inputs.begin());
  node.attributes = {{"num_states", 0}, {"num_scan_inputs", node.inputs.size()}};
  node.output_count = item.output_count;
  node.subgraphs = {item.builder.graph()};
  pass_captures(node, scope, body.captures);
  return node.finish();
}

std::vector<Value> add_flex_attention(const Scope& scope, Draft& node, const Settings& settings) {
  require(node.inputs.size() == 3, "it has ", node.inputs.size(), " inputs; it needs 3");
  proto::Graph unchanged;
  unchanged.inputs = unchanged.outputs = {{"scores", {}}};
  std::vector<Body> bodies;
  for (const char* name : {"score_mod", "prob_mod"}) {
    const proto::Graph* graph = settings.contains(name) ? graph_of(settings, name) : &unchanged;
    bodies.push_back({graph, {graph->inputs.empty() ? Type() : graph->inputs[0].type}});
  }
  attach(scope, node, bodies);
  return node.finish();
}

void attach_subgraphs(const Scope& scope, Draft& node, const Settings& settings) {
  std::vector<Body> bodies;
  for (const auto& [name, attribute] : settings) {
    if (!attribute->graph) continue;
    Body& body = bodies.emplace_back(Body{attribute->graph.get()});
    for (const auto& input : body.graph->inputs) body.arguments.push_back(input.type);
  }
  attach(scope, node, bodies);
}

}  // namespace graft::onnx
