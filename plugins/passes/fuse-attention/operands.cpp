#include "operands.h"

#include "common/axes.h"
#include "common/patterns.h"

namespace graft::attention {
namespace {

// For Squeeze(Slice(x)) that is x at one index of one axis.
struct Pick {
  Value from;
  int64_t axis;
  int64_t index;
};

std::optional<Pick> pick_of(Value value) {
  const Node squeeze = value.producer("Squeeze");
  const Node slice = squeeze ? squeeze.input(0).producer("Slice") : Node();
  if (!slice || !squeeze.input(1) || !slice.input(0).type().has_rank()) return std::nullopt;
  const auto listed = [&](size_t input) {
    return slice.input(input) ? constant_integers(slice.input(input)) : std::vector<int64_t>();
  };
  const auto squeezed = constant_integers(squeeze.input(1));
  const auto starts = slice.input(1).type().elements();
  const auto ends = slice.input(2).type().elements();
  const auto axes = listed(3);
  const auto steps = listed(4);
  if (!squeezed || squeezed->size() != 1 || !starts || !ends || !axes || !steps)
    return std::nullopt;

  Shape shape = slice.input(0).type().shape();
  const SliceWindow window = slice_window(shape, *starts, *ends, *axes, *steps);
  const size_t axis = normalize_axis(squeezed->front(), shape.size());
  shape[axis] = 1;
  if (!same(window.sizes, shape) || window.steps != Sizes::filled(shape.size(), 1) ||
      !window.first[axis].is_static())
    return std::nullopt;
  return Pick{slice.input(0), static_cast<int64_t>(axis), window.first[axis].value()};
}

// A value, and where it has its batch, tokens, heads and depth.
struct View {
  Value value;
  Sizes axes;
  double scale = 1;

  Dim dim(size_t role) const { return value.type().dim(axes[role]); }
  Value ordered(const Builder& builder) const {
    return std::ranges::is_sorted(axes) ? value
                                        : builder.add("Transpose", {value}, {{"perm", axes}});
  }
};

View before_transposes(View view, Role role) {
  for (;;) {
    if (role != Role::values) view.value = before_scaling(view.value, view.scale);
    const Node transpose = view.value.producer("Transpose");
    if (!transpose || !transpose.input(0).type().has_rank(view.axes.size())) return view;
    view.axes = permute(transpose_permutation(transpose.ints("perm"), view.axes.size()), view.axes);
    view.value = transpose.input(0);
  }
}

// For heads that were split from [batch, tokens, parts * heads * depth]. A packed tensor has the
// queries, the keys and the values side by side.
std::optional<Operand> before_split(View view, Role role) {
  Operand operand{view.dim(0), view.dim(2).value(), view.scale};
  const int64_t width = operand.heads * view.dim(3).value();
  int64_t part = 0;
  if (const auto pick = pick_of(view.value)) {
    for (int64_t& axis : view.axes) axis += axis >= pick->axis ? 1 : 0;
    view.axes.insert(2, pick->axis);
    part = pick->index;
    view = before_transposes({pick->from, view.axes, view.scale}, role);
  }
  const Node reshape = view.value.producer("Reshape");
  if (!reshape || !std::ranges::is_sorted(view.axes)) return std::nullopt;
  const Shape split = view.value.type().shape();
  const Value whole = reshape.input(0);
  if (!is_static(split.slice(2)) ||
      !same_shape(whole.type(), Type(DType::f32, {split[0], split[1], product(split.slice(2))})))
    return std::nullopt;
  operand.scale = view.scale;
  operand.build = [=](const Builder& builder) {
    if (whole.type().dim(2).is(width)) return whole;
    return builder.add("Slice", {whole, builder.list(Sizes{part * width}),
                                 builder.list(Sizes{(part + 1) * width}), builder.list(Sizes{2})});
  };
  return operand;
}

// Reshape(Expand(Unsqueeze(x, 2))) gives each head of x to several neighbouring ones.
Value before_repeating(Value heads) {
  const Node reshape = heads.producer("Reshape");
  const Node expand = reshape ? reshape.input(0).producer("Expand") : Node();
  const Node unsqueeze = expand ? expand.input(0).producer("Unsqueeze") : Node();
  if (!unsqueeze || !unsqueeze.input(0).type().has_rank(4) || !expand.output().type().has_rank(5))
    return heads;
  const Shape x = unsqueeze.input(0).type().shape();
  const Dim repeats = expand.output().type().dim(2);
  const auto has = [](Value value, const Shape& shape) {
    return same_shape(value.type(), Type(DType::f32, shape));
  };
  const bool fits = has(unsqueeze.output(), {x[0], x[1], 1, x[2], x[3]}) &&
                    has(expand.output(), {x[0], x[1], repeats, x[2], x[3]}) &&
                    has(heads, {x[0], x[1] * repeats, x[2], x[3]});
  return fits ? unsqueeze.input(0) : heads;
}

bool is_positive(Dim dim) { return dim.is_static() && dim.value() > 0; }

}  // namespace

// Steps back over multiplications and divisions by a scalar, and gathers them in `scale`.
Value before_scaling(Value value, double& scale) {
  for (;;) {
    const Node mul = private_producer(value, "Mul");
    const auto operand = scalar_operand(mul ? mul : private_producer(value, "Div"));
    if (!operand) return value;
    scale = mul ? scale * operand->scalar : scale / operand->scalar;
    value = operand->other;
  }
}

std::optional<Operand> operand_of(Value value, Role role) {
  const bool is_keys = role == Role::keys;
  if (value.type().has_rank(3)) {
    const View view = before_transposes({value, is_keys ? Sizes{0, 2, 1} : Sizes{0, 1, 2}}, role);
    return Operand{view.dim(0), 1, view.scale, std::bind_front(&View::ordered, view)};
  }
  if (!value.type().has_rank(4)) return std::nullopt;
  const Sizes by_head{0, 2, 1, 3};
  const View view = before_transposes({value, is_keys ? Sizes{0, 3, 1, 2} : by_head}, role);
  if (!is_positive(view.dim(2)) || !is_positive(view.dim(3))) return std::nullopt;
  if (auto operand = before_split(view, role)) return operand;

  const auto build = [=](const Builder& builder) {
    if (role != Role::queries && view.axes == by_head) return before_repeating(view.value);
    const Sizes joined{0, 0, view.dim(2).value() * view.dim(3).value()};
    return builder.add("Reshape", {view.ordered(builder), builder.list(joined)});
  };
  return Operand{view.dim(0), view.dim(2).value(), view.scale, build};
}

// Reshape(Transpose(Reshape(x, [-1,s,d]), [0,2,1]), [b,h,d,s])  =>  Transpose(x, [0,1,3,2])
bool transpose_without_merging(Rewriter& rewriter, Node reshape) {
  const Node transpose = reshape.input(0).producer("Transpose");
  const Node merge = transpose ? transpose.input(0).producer("Reshape") : Node();
  if (!merge || Sizes(transpose.ints("perm")) != Sizes{0, 2, 1} ||
      !merge.input(0).type().has_rank(4))
    return false;
  // Sizes that may be zero leave the Reshapes' own shapes unknown, so their targets are compared.
  const auto asks_for = [](Node node, const Shape& shape) {
    const auto target = node.input(1).type().elements();
    return target && std::ranges::equal(*target, shape, [](Dim asked, Dim size) {
             return asked.is(-1) || same(asked, size);
           });
  };
  const Shape x = merge.input(0).type().shape();
  if (!is_positive(x[1]) || !is_positive(x[3]) || !asks_for(merge, {x[0] * x[1], x[2], x[3]}) ||
      !asks_for(reshape, {x[0], x[1], x[3], x[2]}))
    return false;
  Rewriter::replace(reshape,
                    rewriter.add("Transpose", {merge.input(0)}, {{"perm", Sizes{0, 1, 3, 2}}}));
  return true;
}

}  // namespace graft::attention
