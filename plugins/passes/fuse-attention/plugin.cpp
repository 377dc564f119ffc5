// With split(x) = Transpose(Reshape(x, [b,s,h,d]), [0,2,1,3]), and merge as its inverse:
// merge(Softmax(split(q) @ split(k)^T * scale + mask) @ split(v))  =>  Attention(q, k, v, mask)
#include <cmath>

#include "common/axes.h"
#include "common/patterns.h"

namespace graft {
namespace {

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

// An operand of a product, as the heads of a tensor [batch, tokens, parts * heads * depth].
struct Heads {
  Value tensor;
  int64_t count;
  int64_t depth;
  int64_t part;  // A packed tensor has the queries, the keys and the values side by side.
  double scale;

  Dim batch() const { return tensor.type().dim(0); }

  Value unpacked(const Builder& builder) const {
    const int64_t width = count * depth;
    if (tensor.type().dim(2).is(width)) return tensor;
    return builder.add("Slice", {tensor, builder.list(Sizes{part * width}),
                                 builder.list(Sizes{(part + 1) * width}), builder.list(Sizes{2})});
  }
};

// `axes` says where the value has its batch, tokens, heads and depth.
std::optional<Heads> heads_of(Value value, Sizes axes) {
  Heads heads{.count = 0, .depth = 0, .part = 0, .scale = 1};
  for (;;) {
    value = before_scaling(value, heads.scale);
    if (!value.type().has_rank(axes.size())) return std::nullopt;
    if (const Node transpose = value.producer("Transpose")) {
      axes = permute(transpose_permutation(transpose.ints("perm"), axes.size()), axes);
      value = transpose.input(0);
    } else if (const auto pick = axes.size() == 4 ? pick_of(value) : std::nullopt) {
      for (int64_t& axis : axes) axis += axis >= pick->axis ? 1 : 0;
      axes.insert(2, pick->axis);
      heads.part = pick->index;
      value = pick->from;
    } else {
      break;
    }
  }

  const Node reshape = value.producer("Reshape");
  if (!reshape || !std::is_sorted(axes.begin(), axes.end())) return std::nullopt;
  const Shape split = value.type().shape();
  if (!is_static(split.slice(2))) return std::nullopt;
  heads.tensor = reshape.input(0);
  heads.count = value.type().dim(-2).value();
  heads.depth = value.type().dim(-1).value();
  const Type whole(DType::f32, {split[0], split[1], product(split.slice(2))});
  if (heads.count == 0 || !same_shape(heads.tensor.type(), whole)) return std::nullopt;
  return heads;
}

// Where(IsNaN(p), 0, p): the p, if nothing else reads it.
Value before_zeroing_nans(Value value) {
  const Node where = private_producer(value, "Where");
  const Node test = where ? private_producer(where.input(0), "IsNaN") : Node();
  if (!test) return {};
  const Value p = where.input(2);
  return test.input(0) == p && p.use_count() == 2 && scalar_beside(where.input(1), p) == 0.0
             ? p
             : Value();
}

bool is_all_zeros(Tensor tensor) {
  if (!tensor) return false;
  const auto items = tensor.span<const float>();
  return std::count(items.begin(), items.end(), 0.0F) == tensor.count();
}

// product * scale + mask
struct Scores {
  Node product;
  double scale = 1;
  Value mask;
};

std::optional<Scores> scores_of(Value value, Value mask = {}) {
  Scores scores{.mask = mask};
  scores.product = private_producer(before_scaling(value, scores.scale), "MatMul");
  if (scores.product) return scores;

  const Node add = mask ? Node() : private_producer(value, "Add");
  for (size_t side = 0; add && side < 2; ++side) {
    if (!same_shape(add.input(side).type(), value.type())) continue;  // The mask may widen it.
    if (auto masked = scores_of(add.input(side), add.input(1 - side))) return masked;
  }
  return std::nullopt;
}

bool fuse_attention(Rewriter& rewriter, Node merge) {
  const Sizes by_token{0, 2, 1, 3};
  const Node transpose = private_producer(merge.input(0), "Transpose");
  if (!transpose || merge.output().dtype() != DType::f32 ||
      Sizes(transpose.ints("perm")) != by_token)
    return false;
  const Node blend = private_producer(transpose.input(0), "MatMul");
  if (!blend) return false;
  const Value with_nans = before_zeroing_nans(blend.input(0));
  const Node softmax =
      with_nans ? with_nans.producer("Softmax") : private_producer(blend.input(0), "Softmax");
  if (!softmax || (softmax.integer("axis") != -1 && softmax.integer("axis") != 3)) return false;
  const auto scores = scores_of(softmax.input(0));
  if (!scores) return false;

  const auto q = heads_of(scores->product.input(0), by_token);
  const auto k = heads_of(scores->product.input(1), {0, 3, 1, 2});
  const auto v = heads_of(blend.input(1), by_token);
  if (!q || !k || !v || v->scale != 1) return false;
  // MatMul would also broadcast a batch or a head of one.
  for (const Heads& other : {*k, *v})
    if (other.count != q->count || !same(other.batch(), q->batch())) return false;
  const Type merged(DType::f32, {q->batch(), q->tensor.type().dim(1), v->count * v->depth});
  const double scale = scores->scale * q->scale * k->scale;
  if (!same_shape(merge.output().type(), merged) || !std::isnormal(static_cast<float>(scale)))
    return false;

  std::vector<Value> inputs{q->unpacked(rewriter), k->unpacked(rewriter), v->unpacked(rewriter)};
  if (scores->mask && !is_all_zeros(scores->mask.constant())) inputs.push_back(scores->mask);
  Attributes attributes{{"heads", q->count}, {"scale", static_cast<float>(scale)}};
  if (with_nans) attributes.set({"zero_nan_rows", 1});
  Rewriter::replace(merge, rewriter.add("graft.Attention", inputs, attributes));
  return true;
}

void fuse_attentions(const PassRun& run) {
  // The rewrite drops the Reshapes' targets.
  if (!has_dead_values(run.graph())) run.apply({{"Reshape", fuse_attention, "Attention"}});
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "fuse-attention",
       .summary = "Finds multi-head attention spelled with MatMul and Softmax",
       .run = graft::fuse_attentions}));
}
