// Reductions and normalisations that `generic` can run, as formulas of faster ops.
#include <limits>

#include "common/axes.h"
#include "expansions.h"

namespace graft::functions {
namespace {

Expr reduce(const char* name, const Expr& x, int64_t axis) { return op(name, {x, Sizes{axis}}); }

// With the node's own axes and attributes.
Expr reduce_like(const Function& f, std::string name, const Expr& x) {
  return op(std::move(name), {x, f[1]}, f.node().attributes());
}

// Max(a, b, c)  =>  Max(Max(a, b), c)
Exprs pairs(const Function& f) {
  const size_t count = f.node().input_count();
  const bool is_mean = f.node().is("Mean");
  if (count < 3 && !is_mean) return {};
  Expr result = f[0];
  for (size_t i = 1; i < count; ++i)
    result = op(is_mean ? "Add" : std::string(f.node().op()), {result, f[i]});
  return {is_mean ? result / count : result};
}

Exprs clip_to_variables(const Function& f) {
  if ((!f[1] || f[1].constant()) && (!f[2] || f[2].constant())) return {};
  const Expr raised = f[1] ? op("Max", {f[0], reshape(f[1], Sizes{})}) : f[0];
  return {f[2] ? op("Min", {raised, reshape(f[2], Sizes{})}) : raised};
}

// ReduceSum(x, [0,2,3])  =>  ReduceSum(ReduceSum(x, [2,3]), [0])
Exprs reduce_neighbours_first(const Function& f) {
  if (!f[1].constant()) return {};
  Sizes axes = normalize_axes(listed_integers(f[1].constant()), f[0].type().rank());
  std::sort(axes.begin(), axes.end());
  size_t last_run = axes.size();
  while (last_run > 1 && axes[last_run - 2] + 1 == axes[last_run - 1]) --last_run;
  if (last_run-- <= 1) return {};
  const Node node = f.node();
  const std::string name(node.op());
  const Expr inner = op(name, {f[0], axes.slice(last_run)}, node.attributes());
  return {op(node.is("ReduceSumSquare") ? "ReduceSum" : name, {inner, axes.slice(0, last_run)},
             node.attributes())};
}

Exprs log_sum_exp(const Function& f) {
  constexpr float largest = std::numeric_limits<float>::max();
  const Expr top =
      op("ReduceMax", {f[0], f[1]}, {{"noop_with_empty_axes", f.integer("noop_with_empty_axes")}});
  const Expr shift = op("Clip", {top, -largest, largest});  // Infinity less itself would be NaN.
  const Expr sum = reduce_like(f, "ReduceSum", op("Exp", {f[0] - shift}));
  return {op("Log", {sum}) + reduce_like(f, "ReduceMax", shift)};
}

// Along rows, and over the channels of an image, there are kernels.
Exprs softmax_across_rows(const Function& f) {
  const size_t rank = f[0].type().rank();
  const auto axis = static_cast<int64_t>(normalize_axis(f.integer("axis"), rank));
  if (axis + 1 == static_cast<int64_t>(rank) || (axis == 1 && rank <= 4)) return {};
  const Expr shifted = f[0] - reduce("ReduceMax", f[0], axis);
  const Expr powers = op("Exp", {shifted});
  const auto sum = [&](const Expr& x) { return reduce("ReduceSum", x, axis); };
  if (f.node().is("Softmax")) return {powers / sum(powers)};
  // Next to the 1 of a largest element, small powers would be lost.
  const Expr ones = op("Floor", {powers});
  return {shifted - op("Log1p", {sum(powers - ones) + (sum(ones) - 1)})};
}

Exprs hardmax(const Function& f) {
  const int64_t axis = f.integer("axis");
  const Dim size = f[0].type().dim(axis);
  if (!size.is_static() || size.is(0)) return {};
  const Expr index = op("ArgMax", {f[0]}, {{"axis", axis}, {"keepdims", 0}});
  const Expr off_and_on = index.beside(index.builder().list(std::array{0.0F, 1.0F}));
  return {op("OneHot", {index, size.value(), off_and_on}, {{"axis", axis}})};
}

Exprs lp_normalization(const Function& f) {
  const Expr norm = reduce(f.integer("p") == 1 ? "ReduceL1" : "ReduceL2", f[0], f.integer("axis"));
  return {f[0] / where(equal(norm, 0), 1, norm)};
}

// Each group is one instance.
Exprs group_normalization(const Function& f) {
  const Expr x = f[0];
  const int64_t groups = f.integer("num_groups");
  const size_t rank = x.type().rank();
  if (rank == GRAFT_MAX_RANK || f[1].dtype() != x.dtype() || f[2].dtype() != x.dtype()) return {};
  const Expr each_group = as_expr(Sizes{groups}, x);
  const Expr grouped = reshape_to(x, {dim(x, 0), groups, dim(x, 1) / groups, dims_from(x, 2)});
  const Expr standard =
      op("InstanceNormalization", {grouped, filled(each_group, 1, x), filled(each_group, 0, x)},
         {{"epsilon", f.real("epsilon")}});
  Sizes by_channel = Sizes::filled(rank - 1, 1);
  by_channel[0] = -1;
  return {reshape_to(standard, {dims_from(x, 0)}) * reshape(f[1], by_channel) +
          reshape(f[2], by_channel)};
}

}  // namespace

void add_layer_lowerings(Expansions& table) {
  for (const char* name : {"Sum", "Mean", "Min", "Max"}) table[name] = pairs;
  table["Clip"] = clip_to_variables;
  for (const char* name : {"Sum", "Mean", "Min", "Max", "L1", "SumSquare"})
    table[cat("Reduce", name)] = reduce_neighbours_first;
  table["ReduceL2"] = [](const Function& f) -> Exprs {
    return {op("Sqrt", {reduce_like(f, "ReduceSumSquare", f[0])})};
  };
  table["ReduceLogSum"] = [](const Function& f) -> Exprs {
    return {op("Log", {reduce_like(f, "ReduceSum", f[0])})};
  };
  table["ReduceLogSumExp"] = log_sum_exp;
  table["Softmax"] = table["LogSoftmax"] = softmax_across_rows;
  table["Hardmax"] = hardmax;
  table["LpNormalization"] = lp_normalization;
  table["GroupNormalization"] = group_normalization;
}

}  // namespace graft::functions
