#include "ir/inference.h"

#include "messages/suggest.h"

namespace graft::ir {
namespace {

void check_count(const char* what, size_t count, size_t min, size_t max) {
  require(count >= min, "it has ", count, " ", what, " and needs at least ", min);
  require(count <= max, "it has ", count, " ", what, " and takes at most ", max);
}

void check_against_definition(const Node& node) {
  require(node.definition != nullptr, "no plugin of the pipeline defines this op");
  const GraftOp& op = *node.definition;
  check_count("inputs", node.inputs.values.size(), op.min_inputs, op.max_inputs);
  check_count("outputs", node.outputs.size(), op.min_outputs, op.max_outputs);
  check_count("subgraphs", node.subgraphs.size(),
              op.subgraph_count == SIZE_MAX ? 1 : op.subgraph_count, op.subgraph_count);
  // An op with subgraphs lays out its own operands, and may let early ones be omitted.
  for (size_t i = 0; i < op.min_inputs && op.subgraph_count == 0; ++i)
    require(node.inputs.values[i] != nullptr, "input ", i, " is missing");

  const std::span declared(op.attributes.items, op.attributes.count);
  for (const Attribute& attribute : node.attributes) {
    const auto matches = [&](const GraftAttribute& item) { return item.name == attribute.name(); };
    if (std::ranges::any_of(declared, matches)) continue;
    std::vector<std::string> names;
    for (const auto& item : declared) names.emplace_back(item.name);
    fail("the op has no attribute \"", attribute.name(), '"', suggest(attribute.name(), names));
  }
}

// Even an empty tensor is bounded, so that no kernel overflows, or loops for ever, over its other
// axes.
void check_size(const GraftShape& shape) {
  double count = 1;
  double most = 0x1p44;
  for (const GraftDim dim : detail::dims_of(shape)) {
    if (dim < 0) fail("an output would have shape ", detail::from_abi(shape));
    if (dim == 0) most = 0x1p31;
    if (dim > 0 && Dim::from_raw(dim).is_static()) count *= static_cast<double>(dim);
  }
  if (count > most) fail("a tensor of shape ", detail::from_abi(shape), " is too large");
}

void apply_rule(const Node& node, std::span<const GraftType* const> inputs,
                std::span<GraftType> outputs, bool at_run_time) {
  std::ranges::fill(outputs, Type().raw());
  const GraftInference inference{
      sizeof(GraftInference), const_cast<Node*>(&node), inputs.data(), inputs.size(),
      outputs.data(),         outputs.size(),           at_run_time};
  for (const GraftType* input : inputs)
    if (input) check_size(input->shape);
  detail::check(node.definition->infer(node.definition->self, &inference));
  for (const GraftType& output : outputs) check_size(output.shape);
}

// Equal for equal types, except for the contents' address.
size_t fingerprint(const Value& value, size_t hash) {
  const GraftType& type = value.type.raw();
  const auto mix = [&](int64_t word) { hash = (hash ^ static_cast<size_t>(word)) * 0x100000001b3; };
  mix(type.dtype);
  mix(type.constant != nullptr);
  for (const GraftShape* shape : {&type.shape, &type.elements}) {
    mix(shape->rank);
    for (const GraftDim dim : detail::dims_of(*shape)) mix(dim);
  }
  return hash;
}

size_t fingerprint(const Node& node, size_t hash = 0) {
  for (const Value* output : node.outputs) hash = fingerprint(*output, hash);
  for (Graph* subgraph : node.subgraphs) {
    for (const Value* argument : subgraph->arguments) hash = fingerprint(*argument, hash);
    for (const Node* inner : subgraph->sorted()) hash = fingerprint(*inner, hash);
  }
  return hash + node.fault.size();
}

// The type that a Reshape of the value would have.
Type reshaped_type(const Type& type, const GraftShape& shape) {
  const Type reshaped = type.with_shape(detail::from_abi(shape));
  const auto elements = type.elements();
  return elements && same(type.count(), reshaped.count()) ? reshaped.with_elements(*elements)
                                                          : reshaped;
}

// A loop's rule goes over its body until the types settle, so each level of nesting can multiply
// the work. This counts the visits to each subgraph under one outermost rule.
class Visit {
 public:
  explicit Visit(const Graph& graph) {
    if (depth == 0) counts.clear();
    is_too_many |= ++counts[&graph] > most_visits;
    require(!is_too_many, "its loops nest too deeply for their types to settle");
    ++depth;
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() { --depth; }

  // Too many visits are no fault of one node: they end the rules of all the nodes around it.
  static void pass_on(const Node& node, const Error& error) {
    if (!is_too_many) return;
    if (depth > 0) throw error;
    is_too_many = false;
    fail(node.describe(), ": ", error.what());
  }

 private:
  static constexpr int most_visits = 4096;
  static inline thread_local std::unordered_map<const Graph*, int> counts;
  static inline thread_local int depth = 0;
  static inline thread_local bool is_too_many = false;
};

void infer_or_fault(Node& node) {
  std::vector<const GraftType*> inputs;
  std::vector<GraftType> outputs(node.outputs.size());
  node.fault.clear();
  node.inherits_fault = false;
  try {
    check_against_definition(node);
    for (const Value* input : node.inputs.values) {
      const bool is_given = input && !input->is_back_edge();
      // The faulty input of a Merge may be dead in every run.
      node.inherits_fault |= is_given && input->type.dtype() == DType::undefined &&
                             !node.has_trait(GRAFT_TRAIT_ACCEPTS_DEAD);
      inputs.push_back(is_given ? &input->type.raw() : nullptr);
    }
    // A declared shape that the producer might give adds nothing: a run sees the producer's.
    std::vector<Type> declared;
    declared.reserve(node.expected_shapes.size());
    for (const auto& [input, expected] : node.expected_shapes)
      if (node.differing_shape(input))
        inputs[input] =
            &declared.emplace_back(reshaped_type(Type(*inputs[input]), expected.shape)).raw();
    if (node.inherits_fault) {
      node.fault = "an input has no type";
    } else {
      apply_rule(node, inputs, outputs, false);
    }
  } catch (const Error& error) {
    Visit::pass_on(node, error);
    node.fault = error.what();
  }
  // An opaque node keeps the types that its file declared.
  if (!node.definition) return;
  for (Value* output : node.outputs)
    set_type(*output, node.fault.empty() ? Type(outputs[output->index]) : Type());
}

// An argument that stands for a constant operand shares its contents.
void bind_argument(Value& argument, const GraftType& type, const Node& parent) {
  set_type(argument, Type(type));
  argument.contents = {};
  for (const Value* operand : parent.inputs.values) {
    if (!type.constant || !operand || operand->type.raw().constant != type.constant) continue;
    argument.contents = operand->contents;
    GraftType bound = argument.type.raw();
    bound.constant = argument.contents.view().raw();
    argument.type = Type(bound);
  }
}

void infer_subgraph_at_run_time(const Graph& graph, std::span<const GraftType> arguments,
                                GraftType* results) {
  std::unordered_map<const Node*, std::vector<GraftType>> computed;
  const auto type_of = [&](const Value* value) -> const GraftType* {
    if (!value) return nullptr;
    if (value->producer) return &computed.at(value->producer)[value->index];
    return value->is_argument ? &arguments[value->index] : &value->type.raw();
  };
  std::vector<const GraftType*> inputs;
  for (const Node* node : graph.nodes) {
    require(node->fault.empty(), node->fault);
    inputs.clear();
    for (const Value* input : node->inputs.values) inputs.push_back(type_of(input));
    auto& outputs = computed[node];
    outputs.resize(node->outputs.size());
    try {
      apply_rule(*node, inputs, outputs, true);
    } catch (const Error& error) {
      fail(node->describe(), ": ", error.what());
    }
  }
  for (const Value* result : graph.results.values) *results++ = *type_of(result);
}

}  // namespace

bool same_shape(const GraftShape& a, const GraftShape& b) {
  if (a.rank != b.rank) return false;
  for (int32_t i = 0; i < a.rank; ++i)
    if (a.dims[i] != b.dims[i]) return false;
  return true;
}

void set_type(Value& value, const Type& type) {
  GraftType raw = type.raw();
  if (const auto elements = type.constant() ? type.elements() : std::nullopt)
    raw = type.with_elements(*elements).raw();
  raw.constant = nullptr;
  raw.shape.rank = std::max(raw.shape.rank, GRAFT_RANK_UNKNOWN);  // Only a run finds dead values.
  for (int32_t axis = 0; axis < raw.shape.rank; ++axis) {
    if (raw.shape.dims[axis] != GRAFT_DIM_UNKNOWN) continue;
    while (value.own_symbols.size() <= static_cast<size_t>(axis)) value.own_symbols.push_back(0);
    Dim& symbol = value.own_symbols[axis];
    if (symbol.is_static()) symbol = Dim::symbol(cat('?', value.graph->model->symbol_count++));
    raw.shape.dims[axis] = symbol.raw();
  }
  value.type = Type(raw);
}

bool infer(Node& node) {
  const size_t before = fingerprint(node);
  infer_or_fault(node);
  return fingerprint(node) != before;
}

bool infer_all(Model& model) {
  bool changed = false;
  for (Node* node : model.root->sorted()) changed |= infer(*node);
  return changed;
}

void infer_at_run_time(const Node& node, std::span<const GraftType* const> inputs,
                       std::span<GraftType> outputs) {
  apply_rule(node, inputs, outputs, true);
}

void infer_subgraph(const GraftInference& inference, size_t index,
                    std::span<const GraftType> arguments, GraftType* results) {
  Graph& graph = *inference.node->subgraphs.at(index);
  require(arguments.size() == graph.arguments.size(), "subgraph ", index, " takes ",
          graph.arguments.size(), " arguments and is given ", arguments.size());
  if (inference.at_run_time) return infer_subgraph_at_run_time(graph, arguments, results);

  const Visit visit(graph);
  for (Value* argument : graph.arguments)
    bind_argument(*argument, arguments[argument->index], *inference.node);
  for (Node* node : graph.sorted()) infer_or_fault(*node);
  for (const Value* result : graph.results.values) *results++ = result->type.raw();
}

}  // namespace graft::ir
