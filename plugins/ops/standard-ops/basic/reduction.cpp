// Ops that combine the elements along some axes.
#include "basic/rules.h"
#include "common/axes.h"
#include "common/formats.h"

namespace graft::ops {
namespace {

using namespace basic;

Shape reduced_shape(const Shape& input, AxisSet axes, bool keepdims) {
  Shape shape;
  for (size_t i = 0; i < input.size(); ++i)
    if (keepdims || !axes[i]) shape.push_back(axes[i] ? 1 : input[i]);
  return shape;
}

void infer_reduce(const Inference& op, const Accepted& accepted) {
  const Type input = input_of(op, 0, accepted);
  const bool keepdims = op.flag("keepdims");
  const auto listed = listed_numbers(op, 1);
  if (!input.has_rank() || !listed)
    return op.set_output(0, keepdims ? with_unknown_dims(input) : Type(input.dtype()));
  const AxisSet axes = reduced_axes(*listed, op.flag("noop_with_empty_axes"), input.rank());
  op.set_output(0, input.with_shape(reduced_shape(input.shape(), axes, keepdims)));
}

void infer_arg_extreme(const Inference& op) {
  const Type input = input_of(op, 0, numbers);
  if (!input.has_rank()) return op.set_output(0, Type(DType::i64));
  const int64_t axis = op.integer("axis");
  const Shape shape =
      reduced_shape(input.shape(), axis_set(Sizes{axis}, input.rank()), op.flag("keepdims"));
  require(!input.dim(axis).is(0) || !differ(product(shape), 0), "axis ", axis, " is empty");
  op.set_output(0, {DType::i64, shape});
}

void infer_cumulative(const Inference& op) {
  const Type input = input_of(op, 0, numbers);
  const auto axis = scalar_input(op, 1, indices).integers();
  if (axis && input.has_rank()) normalize_axis(axis->at(0), input.rank());
  op.set_output(0, input.without_contents());
}

void infer_log_cum_sum_exp(const Inference& op) {
  const Type input = input_of(op, 0, floats);
  if (input.has_rank()) normalize_axis(op.integer("axis"), input.rank());
  op.set_output(0, input.without_contents());
}

void share_format_if_dims_are_kept(Node node, const FormatRule& rule) {
  if (node.flag("keepdims")) share_format_with_first_input(node, rule);
}

Op reduction(const char* name, const Accepted& accepted) {
  return {.name = name,
          .inputs = {1, 2},
          .attributes = {{"keepdims", 1}, {"noop_with_empty_axes", 0}},
          .value_inputs = {1},
          .infer = [&accepted](const Inference& op) { infer_reduce(op, accepted); },
          .formats = share_format_if_dims_are_kept};
}

}  // namespace

void add_reduction_ops(std::vector<Op>& ops) {
  for (const char* name : {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceL1", "ReduceL2",
                           "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"})
    ops.push_back(reduction(name, numbers));
  for (const char* name : {"ReduceMax", "ReduceMin"})
    ops.push_back(reduction(name, numbers_or_bools));
  for (const char* name : {"ArgMax", "ArgMin"}) {
    ops.push_back({.name = name,
                   .attributes = {{"axis", 0}, {"keepdims", 1}, {"select_last_index", 0}},
                   .infer = infer_arg_extreme,
                   .formats = share_format_if_dims_are_kept});
  }
  for (const char* name : {"CumSum", "CumProd"}) {
    ops.push_back({.name = name,
                   .inputs = {2},
                   .attributes = {{"exclusive", 0}, {"reverse", 0}},
                   .value_inputs = {1},
                   .infer = infer_cumulative,
                   .formats = share_format_with_first_input});
  }
  ops.push_back({.name = "LogCumSumExp",
                 .attributes = {{"axis", 0}},
                 .infer = infer_log_cum_sum_exp,
                 .formats = share_format_with_first_input});
}

}  // namespace graft::ops
