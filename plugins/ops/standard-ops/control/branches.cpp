// If, and its dataflow form: Switch and Merge.
#include "control.h"

namespace graft::ops {
namespace {

void infer_if(const Inference& op) {
  require_single(op.input(0), DType::boolean, "the condition");
  const auto operands = operand_types(op, 1);
  const auto if_true = infer_call(op, 0, operands, op.output_count());
  const auto if_false = infer_call(op, 1, operands, op.output_count());
  for (size_t i = 0; i < op.output_count(); ++i) op.set_output(i, either(if_true[i], if_false[i]));
}

void if_formats(Node node, const FormatRule& rule) {
  for (const int32_t branch : {0, 1}) share_with_subgraph(node, rule, branch, 1);
}

// Where the branch is open, the outputs have no contents: folding them would lose their deadness.
void infer_switch(const Inference& op) {
  const Type data = op.input(0);
  const Type predicate = op.input(1);
  require_single(predicate, DType::boolean, "the predicate");
  for (const size_t side : {0, 1}) op.set_output(side, data.without_contents());
  if (const auto truth = predicate.integers())
    op.set_output(truth->at(0) != 0 ? 0 : 1, Type::dead(data.dtype()));
}

void switch_formats(Node /*node*/, const FormatRule& rule) {
  for (const size_t side : {0, 1}) rule.share(Port::input(0), Port::output(side));
}

void infer_merge(const Inference& op) {
  std::optional<Type> merged;
  for (size_t i = 0; i < op.input_count(); ++i) {
    const Type input = op.input(i);
    if (!input.is_dead()) merged = merged ? either(*merged, input) : input.without_contents();
  }
  op.set_output(0, merged.value_or(Type::dead(op.input(0).dtype())));
}

void merge_formats(Node node, const FormatRule& rule) {
  for (size_t i = 0; i < node.input_count(); ++i) rule.share(Port::input(i), Port::output(0));
}

}  // namespace

void add_branch_ops(std::vector<Op>& ops) {
  ops.push_back({.name = "If",
                 .inputs = {1, Arity::any},
                 .outputs = {1, Arity::any},
                 .traits = GRAFT_TRAIT_COMPUTED,
                 .subgraphs = 2,
                 .infer = infer_if,
                 .formats = if_formats});
  ops.push_back({.name = "Switch",
                 .inputs = {2},
                 .outputs = {2},
                 .traits = GRAFT_TRAIT_MAKES_DEAD,
                 .value_inputs = {1},
                 .infer = infer_switch,
                 .formats = switch_formats});
  ops.push_back({.name = "Merge",
                 .inputs = {1, Arity::any},
                 .traits = GRAFT_TRAIT_ACCEPTS_DEAD,
                 .infer = infer_merge,
                 .formats = merge_formats});
}

}  // namespace graft::ops
