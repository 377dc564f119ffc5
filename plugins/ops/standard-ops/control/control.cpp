// What the ops with subgraphs have in common, and the simplest of them.
#include "control.h"

#include "families.h"

namespace graft::ops {
namespace {

void infer_fused(const Inference& op) {
  const Type result = infer_call(op, 0, operand_types(op, 0), 1)[0];
  require(result.dtype() != DType::undefined, "a node of the group cannot run");
  op.set_output(0, result.without_contents());
  if (op.at_run_time()) return;

  // A group's kernel computes each node at the result's size, which only suits those that feed it.
  for (const Node node : op.subgraph(0).nodes())
    require(std::ranges::any_of(node.outputs(), &Value::use_count), "the group's ", node.op(),
            " adds nothing to its result");
}

void fused_formats(Node node, const FormatRule& rule) { share_with_subgraph(node, rule, 0, 0); }

}  // namespace

std::vector<Type> operand_types(const Inference& op, size_t first) {
  std::vector<Type> types;
  types.reserve(op.input_count());
  for (size_t i = first; i < op.input_count(); ++i) types.push_back(op.input(i));
  return types;
}

std::vector<Type> infer_call(const Inference& op, size_t subgraph,
                             const std::vector<Type>& arguments, size_t result_count) {
  const Graph graph = op.subgraph(subgraph);
  const size_t takes = graph.arguments().size();
  const size_t gives = graph.results().size();
  require(takes == arguments.size(), "subgraph ", subgraph, " takes ", takes,
          " arguments and is given ", arguments.size());
  require(gives == result_count, "subgraph ", subgraph, " has ", gives, " results and needs ",
          result_count);
  return op.infer_subgraph(subgraph, arguments);
}

void require_single(const Type& type, DType dtype, const char* what) {
  if (type.dtype() == DType::undefined) return;
  require(type.dtype() == dtype && !differ(type.count(), 1), what, " is ", type,
          "; it must be one ", dtype);
}

void share_with_subgraph(Node node, const FormatRule& rule, int32_t subgraph, size_t first_input) {
  for (size_t i = first_input; i < node.input_count(); ++i)
    rule.share(Port::input(i), Port::argument(subgraph, i - first_input));
  for (size_t i = 0; i < node.output_count(); ++i)
    rule.share(Port::output(i), Port::result(subgraph, i));
}

void add_control_ops(std::vector<Op>& ops) {
  add_branch_ops(ops);
  add_dataflow_ops(ops);
  add_loop_ops(ops);
  ops.push_back({.name = "Fused",
                 .inputs = {0, Arity::any},
                 .subgraphs = 1,
                 .infer = infer_fused,
                 .formats = fused_formats});
}

}  // namespace graft::ops
