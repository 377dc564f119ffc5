// The numbers are the field numbers of onnx.proto.
#include "graph_writer.h"

#include <graft/frontend.h>

#include <ranges>

#include "common/dataflow.h"
#include "common/loop_ports.h"
#include "encode.h"
#include "versions.h"

namespace graft::onnx {
namespace {

// Smaller constants stay in the graph that reads them, where ONNX's shape inference looks.
constexpr size_t smallest_weight = 1024;

bool is_verbatim(Node node) { return node.is(verbatim_op) || node.is(verbatim_parent_op); }

// How many of the node's inputs are ONNX's. The rest are captures, or twins.
size_t own_inputs(Node node) {
  if (is_verbatim(node)) return node.integer("inputs");
  if (node.is("If")) return 1;
  if (node.is("Loop")) return LoopPorts::of_loop(node).first_invariant();
  if (node.is("Scan")) return LoopPorts::of_scan(node).first_invariant();
  return node.is("ConstantOfShape") ? 1 : node.input_count();
}

std::vector<std::string> subgraph_names(Node node) {
  if (is_verbatim(node)) return node.texts("graphs");
  if (node.is("If")) return {"then_branch", "else_branch"};
  return {node.subgraphs().size(), "body"};
}

// ONNX takes any tensor of one element for a condition.
Value as_condition(Value scalar) {
  const Node node = scalar.producer();
  if (!node.is("Reshape") || !node.input(1).type().count().is(0)) return scalar;
  return node.input(0);
}

Type argument_type(Value argument) {
  const Node parent = argument.graph().parent();
  // ONNX infers a Loop's condition to be as it comes in.
  const bool is_condition = parent.is("Loop") && argument.index() == 1 && parent.input(1);
  return is_condition && parent.input(1).type().has_rank(1) ? Type(DType::boolean, {1})
                                                            : argument.type();
}

Message value_info(std::string_view name, const Type& type) {
  Message info;
  info.bytes(1, name);
  return type.dtype() == DType::undefined ? info : info.message(2, encode_type(type));
}

}  // namespace

std::string Names::fresh(std::string_view wanted) {
  std::string name(wanted);
  while (!taken_.insert(name).second) name = cat(wanted, '_', ++count_);
  return name;
}

void GraphWriter::add_initializer(const std::string& name, Tensor tensor) {
  if (tensor.byte_size() >= smallest_weight && !graph_.parent()) {
    shared_.weights.emplace_back(name, tensor);
  } else {
    message_.message(5, encode_tensor(name, tensor, tensor.dims()));
  }
}

std::vector<std::string> GraphWriter::write(const std::vector<std::string>& wanted) {
  const std::vector<Value> results = graph_.results();
  for (size_t i = 0; i < wanted.size(); ++i)
    if (results[i].producer()) names_.try_emplace(results[i], wanted[i]);
  for (const Draft& draft : needed_nodes()) add_node(draft);

  std::vector<std::string> names;
  for (const Value result : results) {
    const bool has_own_name = !result.constant() && !captures_.contains(result) &&
                              !std::ranges::contains(names, name_of(result));
    const std::string name = !wanted.empty() ? wanted[names.size()]
                             : has_own_name  ? name_of(result)
                                             : shared_.values.fresh("result");
    const bool is_written = std::ranges::contains(names, name);
    names.push_back(name);
    if (is_written) continue;
    if (result.constant()) {
      add_initializer(name, result.constant());
    } else if (name_of(result) != name) {
      add_identity(name_of(result), name);
    }
  }
  return names;
}

// Producers first. Twins, and whatever else only Graft's spelling reads, are left out.
std::vector<Draft> GraphWriter::needed_nodes() const {
  std::unordered_set<Node> needed;
  for (const Value result : graph_.results()) needed.insert(result.producer());
  std::vector<Draft> drafts;
  const std::vector<Node> nodes = graph_.nodes();
  for (const Node node : std::views::reverse(nodes)) {
    if (!needed.contains(node) && node.output_count() > 0) continue;
    std::vector<Value> read = drafts.emplace_back(spelled(node)).inputs;
    if (!node.subgraphs().empty())
      for (size_t i = own_inputs(node); i < node.input_count(); ++i) read.push_back(node.input(i));
    for (const Value input : read)
      if (input) needed.insert(input.producer());
  }
  std::ranges::reverse(drafts);
  return drafts;
}

Draft GraphWriter::spelled(Node node) const {
  try {
    Draft draft = draft_of(node);
    draft.inputs.resize(own_inputs(node));
    if (is_verbatim(node)) return draft;
    require(!draft.attributes.has("data_format") && !draft.attributes.has("filter_format"),
            "it has its own order of axes");
    if (node.is("If")) draft.inputs[0] = as_condition(draft.inputs[0]);
    if (node.is("Scan")) draft.attributes.set({"num_scan_inputs", node.integer("num_scan_inputs")});
    if (!node.subgraphs().empty()) draft.attributes.erase("num_carried").erase("num_states");
    if (node.is("ConstantOfShape") && node.input(1))
      require(bool(node.input(1).constant()), "its value must be constant");

    const bool is_standard = !draft.op.contains('.');
    require(!draft.op.starts_with("graft."), "there is no such op");
    if (is_standard) downgrade(draft, shared_.opset);
    while (!draft.inputs.empty() && !draft.inputs.back() && !node.is("Loop"))
      draft.inputs.pop_back();
    return draft;
  } catch (const Error& error) {
    fail(describe(node), " cannot be written in opset ", shared_.opset, ": ", error.what());
  }
}

std::string GraphWriter::name_of(Value value) {
  if (!value) return {};
  if (!names_.contains(value)) names_[value] = name_of_constant(value);
  return names_.at(value);
}

std::string GraphWriter::name_of_constant(Value constant) {
  const Tensor tensor = constant.constant();
  const bool is_weight = tensor.byte_size() >= smallest_weight;
  const std::string_view bytes(tensor.data<char>(), tensor.byte_size());
  std::string& name =
      (is_weight
           ? shared_.weight_names
           : constants_)[{tensor.dtype(), {tensor.dims().begin(), tensor.dims().end()}, bytes}];
  if (!name.empty()) return name;
  name = shared_.values.fresh(constant.name().empty() ? "constant" : constant.name());
  if (is_weight) {
    shared_.weights.emplace_back(name, tensor);
  } else {
    add_initializer(name, tensor);
  }
  return name;
}

std::string GraphWriter::name_of_output(Value output) {
  if (names_.contains(output)) return names_.at(output);
  const Node node = output.producer();
  if (!output.name().empty()) return names_[output] = shared_.values.fresh(output.name());
  const bool may_omit = shared_.omits_unnamed && (is_verbatim(node) || node.subgraphs().empty());
  if (may_omit && output.use_count() == 0) return {};
  return names_[output] =
             shared_.values.fresh(cat(node.name().empty() ? node.op() : node.name(), "_output"));
}

void GraphWriter::add_node(const Draft& draft) {
  const Node node = draft.origin;
  Message message;
  for (const Value input : draft.inputs) message.bytes(1, name_of(input));
  const auto graphs = subgraph_names(node);
  for (size_t i = 0; i < graphs.size(); ++i)
    message.message(5, encode_graph_attribute(graphs[i], subgraph(node, i)));
  for (const Value output : node.outputs()) message.bytes(2, name_of_output(output));
  message.bytes(3, shared_.nodes.fresh(node.name().empty() ? node.op() : node.name()));

  if (is_verbatim(node)) {
    ++shared_.census[std::string(node.text("op"))];
    message_.message(1, message.copy(node.text("proto")));
    const auto declared = node.texts("declared");
    for (const Value output : node.outputs()) {
      const std::string& type = declared[output.index()];
      if (!type.empty() && !std::ranges::contains(graph_.results(), output))
        message_.message(13, Message().bytes(1, name_of_output(output)).bytes(2, type));
    }
    return;
  }

  ++shared_.census[draft.op];
  const size_t dot = draft.op.rfind('.');
  const std::string domain = dot == std::string::npos ? "" : draft.op.substr(0, dot);
  shared_.domains.insert(domain);
  message.bytes(4, draft.op.substr(dot + 1));
  if (!domain.empty()) message.bytes(7, domain);
  for (const Attribute& attribute : draft.attributes)
    message.message(5, encode_attribute(attribute.raw()));
  if (node.is("ConstantOfShape") && node.input(1))
    message.message(
        5, encode_tensor_attribute("value", encode_tensor("", node.input(1).constant(), Sizes{1})));
  message_.message(1, message);
}

void GraphWriter::add_identity(const std::string& input, const std::string& output) {
  ++shared_.census["Identity"];
  shared_.domains.insert("");
  message_.message(1, Message().bytes(1, input).bytes(2, output).bytes(4, "Identity"));
}

// The last arguments stand for the node's last inputs, and take their names.
Message GraphWriter::subgraph(Node parent, size_t index) {
  const Graph graph = parent.subgraph(index);
  GraphWriter inner(shared_, graph);
  const std::vector<Value> arguments = graph.arguments();
  for (const Value argument : arguments) {
    const size_t from_end = arguments.size() - argument.index();
    if (from_end > parent.input_count() - own_inputs(parent)) {
      const auto name = shared_.values.fresh(argument.name().empty() ? "input" : argument.name());
      inner.name_argument(argument, name);
      inner.message_.message(11, value_info(name, argument_type(argument)));
    } else if (argument.use_count() > 0) {
      inner.name_argument(argument, name_of(parent.input(parent.input_count() - from_end)));
      inner.captures_.insert(argument);
    }
  }
  const std::vector<std::string> names = inner.write();
  for (size_t i = 0; i < names.size(); ++i) {
    const Value result = graph.results()[i];
    const Type type = result.is_argument() && !inner.captures_.contains(result)
                          ? argument_type(result)
                          : result.type();
    const bool is_known = type.dtype() != DType::undefined;
    inner.message_.message(12,
                           value_info(names[i], is_known ? type : output_of(graph, i).declared));
  }
  return inner.message_.bytes(2, shared_.nodes.fresh(subgraph_names(parent)[index]));
}

}  // namespace graft::onnx
