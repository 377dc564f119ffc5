#include "chains.h"

// GCC takes the part of std::sort that is for long lists to be reachable with Sizes.
#pragma GCC diagnostic ignored "-Warray-bounds"

#include "common/axes.h"
#include "common/lossless.h"
#include "common/patterns.h"

namespace graft {
namespace {

bool replace(Node node, Value value) {
  Rewriter::replace(node, value);
  return true;
}

// The axes in a node's constant input, counted from the front. With no rank, none may be negative.
std::optional<Sizes> axes_in(Value list, const Type& counted_in) {
  const auto axes = constant_integers(list);
  if (!axes || axes->empty() || axes->size() > GRAFT_MAX_RANK) return std::nullopt;
  if (counted_in.has_rank()) return normalize_axes(*axes, counted_in.rank());
  if (std::ranges::min(*axes) < 0) return std::nullopt;
  return Sizes(Ints(*axes));
}

// The axes that a Squeeze or a reduction removes, or an Unsqueeze adds, in rising order.
std::optional<Sizes> axes_of(Node node) {
  if (!node) return std::nullopt;
  auto axes = axes_in(node.input(1), (node.is("Unsqueeze") ? node.output() : node.input(0)).type());
  if (axes) std::ranges::sort(*axes);
  return axes;
}

// Both sets as axes of the largest shape, where `smaller` counts only those not in `larger`.
Sizes united(Sizes larger, const Sizes& smaller) {
  Sizes all = larger;
  for (int64_t axis : smaller) {
    for (const int64_t taken : larger) axis += taken <= axis ? 1 : 0;
    all.push_back(axis);
  }
  std::ranges::sort(all);
  return all;
}

// Unsqueeze(Unsqueeze(x, [0]), [2])  =>  Unsqueeze(x, [0,2]), and the same for Squeeze
bool merge_axes(Rewriter& rewriter, Node outer) {
  const Node inner = private_producer(outer.input(0), outer.op());
  const auto first = axes_of(inner);
  const auto second = axes_of(outer);
  if (!first || !second || first->size() + second->size() > GRAFT_MAX_RANK) return false;
  const Sizes axes = outer.is("Squeeze") ? united(*first, *second) : united(*second, *first);
  return replace(outer,
                 rewriter.add(std::string(outer.op()), {inner.input(0), rewriter.list(axes)}));
}

// Squeeze(Unsqueeze(x, a), a)              =>  x
// Unsqueeze(Reshape(x, ...): [2,3], [0])   =>  Reshape(x, [1,2,3])
bool merge_into_reshape(Rewriter& rewriter, Node outer) {
  const Value x = before_reshaping(outer.input(0));
  if (!x) return false;
  const Type type = outer.output().type();
  const Node inner = outer.input(0).producer();
  const bool undoes = outer.is("Squeeze") && inner.is("Unsqueeze") && axes_of(outer) &&
                      axes_of(outer) == axes_of(inner);
  if (undoes || same_shape(x.type(), type)) return replace(outer, x);
  if (outer.input(0).use_count() > 1 || !type.is_static() || type.count().is(0)) return false;
  return replace(outer, rewriter.add("Reshape", {x, rewriter.list(sizes_of(type.shape()))}));
}

// Unsqueeze(ReduceSum(x, a) {keepdims = 0}, a)  =>  ReduceSum(x, a) {keepdims = 1}
// Squeeze(ReduceSum(x, a) {keepdims = 1}, a)    =>  ReduceSum(x, a) {keepdims = 0}
bool merge_into_reduction(Rewriter& rewriter, Node outer) {
  const Node reduce = outer.input(0).producer();
  if (!reduce || !reduce.op().starts_with("Reduce") ||
      !private_producer(outer.input(0), reduce.op()) || !reduce.has("keepdims"))
    return false;
  const bool keeps = outer.is("Unsqueeze");
  if (reduce.flag("keepdims") == keeps || !axes_of(outer) || axes_of(outer) != axes_of(reduce))
    return false;
  return replace(outer, rewriter.add(std::string(reduce.op()), reduce.inputs(),
                                     reduce.attributes().set({"keepdims", keeps})));
}

// The operands of a Slice, one item for each axis that it cuts.
struct Cuts {
  std::vector<int64_t> starts, ends, axes, steps;

  // False unless they are constants, and name none of the axes already here.
  bool add(Node slice) {
    const auto first = constant_integers(slice.input(1));
    const auto last = constant_integers(slice.input(2));
    const auto along = axes_in(slice.input(3), slice.input(0).type());
    if (!first || !last || !along) return false;
    const auto by =
        slice.input(4) ? constant_integers(slice.input(4)) : std::vector<int64_t>(first->size(), 1);
    if (!by || std::ranges::find_first_of(*along, axes) != along->end()) return false;
    starts.append_range(*first);
    ends.append_range(*last);
    axes.append_range(*along);
    steps.append_range(*by);
    return true;
  }
};

// Slice(Slice(x, a, b, [0]), c, d, [1])  =>  Slice(x, [a,c], [b,d], [0,1])
bool merge_slices(Rewriter& rewriter, Node outer) {
  const Node inner = private_producer(outer.input(0), "Slice");
  Cuts cuts;
  if (!inner || !cuts.add(inner) || !cuts.add(outer)) return false;
  std::vector inputs{inner.input(0), rewriter.list(cuts.starts), rewriter.list(cuts.ends),
                     rewriter.list(cuts.axes)};
  if (inner.input(4) || outer.input(4)) inputs.push_back(rewriter.list(cuts.steps));
  return replace(outer, rewriter.add("Slice", inputs));
}

// Concat(Concat(a, b), c)  =>  Concat(a, b, c)
bool merge_concats(Rewriter& rewriter, Node outer) {
  const Type type = outer.output().type();
  const auto axis_of = [&](Node concat) {
    const int64_t axis = concat.integer("axis");
    return type.has_rank() && axis < 0 ? axis + std::ssize(type.shape()) : axis;
  };
  std::vector<Value> parts;
  for (const Value input : outer.inputs()) {
    const Node inner = private_producer(input, "Concat");
    for (const Value part :
         inner&& axis_of(inner) == axis_of(outer) ? inner.inputs() : std::vector{input})
      parts.push_back(part);
  }
  return parts != outer.inputs() &&
         replace(outer, rewriter.add("Concat", parts, outer.attributes()));
}

// Cast(Cast(x: f16) {to = f32}) {to = t}  =>  Cast(x) {to = t}
// From an integer by way of a float, only the way back is the same: a float does not wrap around.
bool merge_casts(Rewriter& rewriter, Node outer) {
  const Node inner = outer.input(0).producer("Cast");
  if (!inner) return false;
  const Value x = inner.input(0);
  const DType wide = inner.output().dtype();
  const DType to = outer.output().dtype();
  if (!survives(x.dtype(), wide)) return false;
  if (to == x.dtype()) return replace(outer, x);
  if (to == DType::string || is_float(x.dtype()) != is_float(wide)) return false;
  return replace(outer, rewriter.add("Cast", {x}, outer.attributes()));
}

// Not(Not(x))  =>  x
bool cancel_negations(Rewriter&, Node outer) {
  const Node inner = outer.input(0).producer("Not");
  return inner && replace(outer, inner.input(0));
}

// Where(Not(c), a, b)  =>  Where(c, b, a)
bool swap_choices(Rewriter& rewriter, Node where) {
  const Node negation = where.input(0).producer("Not");
  return negation &&
         replace(where, rewriter.add("Where", {negation.input(0), where.input(2), where.input(1)}));
}

// If(Not(c)) a b  =>  If(c) b a
bool swap_branches(Rewriter& rewriter, Node node) {
  const Node negation = node.input(0).producer("Not");
  if (!negation || !node.input(0).type().has_rank(0)) return false;
  NodeSpec spec = rewriter.spec_of(node);
  spec.inputs[0] = negation.input(0);
  std::swap(spec.subgraphs[0], spec.subgraphs[1]);
  const Node swapped = rewriter.add(spec);
  for (const Value output : node.outputs())
    Builder::copy_labels(output, swapped.output(output.index()));
  Rewriter::replace(node, swapped.outputs());
  return true;
}

}  // namespace

Value before_reshaping(Value value) {
  for (const char* op : {"Reshape", "Flatten", "Squeeze", "Unsqueeze"})
    if (const Node node = value.producer(op)) return node.input(0);
  return {};
}

std::vector<Rule> chain_rules() {
  std::vector<Rule> rules{{"Slice", merge_slices, "Slice chain"},
                          {"Concat", merge_concats, "Concat chain"},
                          {"Cast", merge_casts, "Cast chain"},
                          {"Not", cancel_negations},
                          {"Where", swap_choices, "Not into Where"},
                          {"If", swap_branches, "Not into If"},
                          {"Flatten", merge_into_reshape, "Reshape chain"}};
  for (const char* op : {"Squeeze", "Unsqueeze"}) {
    rules.push_back({op, merge_axes, cat(op, " chain")});
    rules.push_back({op, merge_into_reshape, "Reshape chain"});
    rules.push_back({op, merge_into_reduction, "keepdims"});
  }
  return rules;
}

bool fuse_gemm(Rewriter& rewriter, Node add) {
  for (const size_t side : {0, 1}) {
    const Node matmul = private_producer(add.input(side), "MatMul");
    // ONNX Runtime quantises a MatMul between its QDQ nodes, and has no Gemm for integers.
    if (!matmul || matmul.output().dtype() != DType::f32 || !matmul.input(1).constant()) continue;
    if (!matmul.input(0).type().has_rank(2) || !matmul.input(1).type().has_rank(2)) continue;
    const Value bias = add.input(1 - side);
    if (!bias.constant() || !same_shape(matmul.output().type(), add.output().type())) continue;
    return replace(add, rewriter.add("Gemm", {matmul.input(0), matmul.input(1), bias}));
  }
  return false;
}

}  // namespace graft
