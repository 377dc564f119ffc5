#pragma once

#include <graft/op.h>

namespace graft::ops {

void add_branch_ops(std::vector<Op>& ops);
void add_dataflow_ops(std::vector<Op>& ops);
void add_loop_ops(std::vector<Op>& ops);

// The types of the inputs from `first` on, contents included.
std::vector<Type> operand_types(const Inference& op, size_t first);

// Applies a subgraph's rules, after checking how many arguments and results it has.
std::vector<Type> infer_call(const Inference& op, size_t subgraph,
                             const std::vector<Type>& arguments, size_t result_count);

// Fails if `type` is known to be anything but one element of `dtype`.
void require_single(const Type& type, DType dtype, const char* what);

// Ties a subgraph's arguments to the inputs from `first_input` on, and its results to the outputs.
void share_with_subgraph(Node node, const FormatRule& rule, int32_t subgraph, size_t first_input);

}  // namespace graft::ops
