#include "attention.h"

#include <cmath>

namespace graft::functions {
namespace {

// Gives each head of `q` its own copy of the keys or values that its group shares.
Expr repeat_for(const Expr& q, const Expr& x) {
  if (same(q.type().dim(1), x.type().dim(1))) return x;
  const Expr copies = op("Expand", {unsqueeze(x, {2}), list({dim(q, 1) / dim(x, 1), 1, 1})});
  return reshape_to(copies, {dim(x, 0), dim(q, 1), dim(x, 2), dim(x, 3)});
}

Expr softmax_beside_sinks(const Expr& scores, const Expr& sinks) {
  if (!sinks) return op("Softmax", {scores});
  const Expr shape = list({dim(scores, 0), dim(scores, 1), dim(scores, 2), 1});
  const Expr column = op("Expand", {reshape(sinks, Sizes{-1, 1, 1}), shape});
  return slice(op("Softmax", {concat({scores, column}, -1)}), -1, 0, -1);
}

// The first and the second members of each pair, put together again.
Expr paired(const Expr& first, const Expr& second, bool is_interleaved) {
  if (!is_interleaved) return concat({first, second}, -1);
  const Expr pairs = concat({unsqueeze(first, {-1}), unsqueeze(second, {-1})}, -1);
  return reshape(pairs, Sizes{0, 0, 0, -1});
}

// Each element changes places with the other of its pair.
Expr swapped(const Expr& x, const Expr& pairs, bool is_interleaved) {
  const Expr apart =
      reshape(x, is_interleaved ? list({0, 0, 0, pairs, 2}) : list({0, 0, 0, 2, pairs}));
  const Sizes axis{is_interleaved ? 4 : 3};
  return reshape(op("Slice", {apart, Sizes{1}, Sizes{-to_end}, axis, Sizes{-1}}),
                 list({0, 0, 0, pairs * 2}));
}

}  // namespace

Expr with_rank(const Expr& x, size_t rank) {
  if (!x || x.type().has_rank(rank)) return x;
  require(!x.type().has_rank(), "an input is ", x.type(), "; it must have rank ", rank);
  return reshape(x, Sizes::filled(rank, 0));
}

Expr split_heads(const Expr& x, int64_t heads) {
  require(heads > 0, "the number of heads is ", heads, "; it must be at least 1");
  return reshape(x, Sizes{0, 0, heads, -1});
}

Expr scaled(const Expr& x, float scale, const Expr& queries) {
  if (scale != 0) return x * scale;
  return x / cast(op("Sqrt", {cast(dim(queries, -1), DType::f32)}), x.dtype());
}

void Attention::hide(const Expr& condition, double score) {
  mask = plus(mask, where(condition, as_expr(score, q.x), 0));
}

void Attention::add_short_mask(const Expr& scores) {
  if (same(scores.type().dim(-1), k.x.type().dim(-2))) {
    mask = plus(mask, scores);
    return;
  }
  const Expr missing = op("Max", {k.tokens() - dim(scores, -1), 0});
  mask = plus(mask, op("Pad", {scores, list({0, missing}), minus_infinity, Sizes{-1}}));
}

Attention::Steps Attention::steps() const {
  const Expr queries = q.split();
  const Expr keys = transpose(repeat_for(queries, k.split()), {0, 1, 3, 2});
  Steps steps;
  steps.scaled = scaled(matmul(queries, keys), scale, queries);
  steps.capped = softcap > 0 ? op("Tanh", {steps.scaled / softcap}) * softcap : steps.scaled;
  steps.masked = plus(steps.capped, mask);
  const DType wide = precision == DType::undefined ? q.x.dtype() : precision;
  Expr weights = softmax_beside_sinks(cast(steps.masked, wide), cast(sinks, wide));
  if (zeroes_hidden_rows) weights = where(op("IsNaN", {weights}), 0, weights);
  steps.weights = cast(weights, q.x.dtype());
  return steps;
}

Expr Attention::blend(const Expr& weights) const {
  const Heads y{matmul(weights, repeat_for(q.split(), cast(v.split(), weights.dtype())))};
  return cast(q.is_split() ? y.x : y.joined(), q.x.dtype());
}

Expr Attention::output() const {
  const Type queries = q.split().type();
  const Dim heads = queries.dim(1);
  const Dim depth = queries.dim(3);
  // The fused op's softmax is at least as precise as float32.
  const bool is_fusable = softcap <= 0 && !sinks && heads.is_static() &&
                          (scale != 0 || depth.is_static()) &&
                          (precision != DType::f64 || queries.dtype() == DType::f64);
  if (!is_fusable) return blend(steps().weights);

  const auto operand = [&](const Heads& x) {
    return cast(heads.is(x.count) ? x.x : x.split(), queries.dtype());
  };
  const float factor = scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(depth.value()));
  Attributes attributes{{"heads", heads.value()}, {"scale", factor}};
  if (zeroes_hidden_rows) attributes.set({"zero_nan_rows", 1});
  const Heads y{op("graft.Attention", {q.joined(), operand(k), operand(v), mask}, attributes),
                heads.value()};
  return q.is_split() ? y.split() : y.x;
}

// (a, b)  =>  (a, b) * (cos, cos) + (b, a) * (-sin, sin), so that layers can share the factors.
Expr rotate(const Heads& x, const Expr& cos, const Expr& sin, bool is_interleaved) {
  const Sizes head_axis{x.is_split() ? 1 : 2};
  const Expr c = unsqueeze(with_rank(cos, 3), head_axis);
  const Expr s = unsqueeze(with_rank(sin, 3), head_axis);
  const Expr width = dim(c, -1) * 2;
  Expr heads = x.x;
  if (!x.is_split())
    heads = x.count != 0 ? split_heads(x.x, x.count) : reshape(x.x, list({0, 0, -1, width}));
  const bool is_whole = same(c.type().dim(-1) * 2, heads.type().dim(-1));

  const Expr part = is_whole ? heads : slice(heads, -1, 0, width);
  const Expr turned = part * paired(c, c, is_interleaved) +
                      swapped(part, dim(c, -1), is_interleaved) * paired(-s, s, is_interleaved);
  const Expr y = is_whole ? turned : concat({turned, slice(heads, -1, width)}, -1);
  return x.is_split() ? y : join_heads(y);
}

}  // namespace graft::functions
