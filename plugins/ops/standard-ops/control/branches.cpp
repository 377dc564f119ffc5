// If and Case, and the ops that work out their conditions.
#include "common/truth.h"
#include "control.h"

namespace graft::ops {
namespace {

void infer_branches(const Inference& op) {
  const auto operands = operand_types(op, 1);
  auto outputs = infer_call(op, 0, operands, op.output_count());
  for (size_t branch = 1; branch < op.subgraph(0).parent().subgraphs().size(); ++branch) {
    const auto results = infer_call(op, branch, operands, op.output_count());
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = either(outputs[i], results[i]);
  }
  for (size_t i = 0; i < outputs.size(); ++i) op.set_output(i, outputs[i].without_contents());
}

void infer_if(const Inference& op) {
  require_truth_value(op.input(0).dtype());
  infer_branches(op);
}

void infer_case(const Inference& op) {
  const Type index = op.input(0);
  require_single(index, index.dtype() == DType::i64 ? DType::i64 : DType::i32, "the index");
  infer_branches(op);
}

void branch_formats(Node node, const FormatRule& rule) {
  for (int32_t branch = 0; branch < std::ssize(node.subgraphs()); ++branch)
    share_with_subgraph(node, rule, branch, 1);
}

void infer_truth(const Inference& op) {
  require_truth_value(op.input(0).dtype());
  const Type output(DType::boolean, {});
  const auto truth = known_truth(op.input(0));
  op.set_output(0, truth ? output.with_elements(std::array{Dim(*truth ? 1 : 0)}) : output);
}

// In bytes.
void infer_string_length(const Inference& op) {
  const Type input = op.input(0);
  require(input.dtype() == DType::string, "the input is ", input, "; it must hold strings");
  Type output = input.with_dtype(DType::i64);
  if (input.has_rank(0) && input.constant()) {
    const auto length = static_cast<int64_t>(input.constant().data<GraftString>()->size);
    output = output.with_elements(std::array{Dim(length)});
  }
  op.set_output(0, output);
}

}  // namespace

void add_branch_ops(std::vector<Op>& ops) {
  ops.push_back({.name = "If",
                 .inputs = {1, Arity::any},
                 .outputs = {1, Arity::any},
                 .traits = GRAFT_TRAIT_COMPUTED,
                 .subgraphs = 2,
                 .infer = infer_if,
                 .formats = branch_formats});
  ops.push_back({.name = "Case",
                 .inputs = {1, Arity::any},
                 .outputs = {1, Arity::any},
                 .traits = GRAFT_TRAIT_COMPUTED,
                 .subgraphs = Arity::any,
                 .infer = infer_case,
                 .formats = branch_formats});
  ops.push_back({.name = "Truth", .infer = infer_truth});
  ops.push_back({.name = "StringLength", .infer = infer_string_length});
}

}  // namespace graft::ops
