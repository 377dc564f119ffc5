// ONNX Runtime's attention ops.
#include "attention.h"

namespace graft::functions {
namespace {

// A padding mask is [batch, keys] or [batch, queries, keys], with zeros for the hidden keys; or a
// list of each item's end, maybe followed by each item's start.
Expr padding_of(const Attention& a, const Expr& given) {
  const Expr mask = cast(given, DType::i64);
  if (mask.type().has_rank(2)) return unsqueeze(mask, {1, 2}) < 1;
  if (mask.type().has_rank(3)) return unsqueeze(mask, {1}) < 1;
  const Expr batch = dim(a.q.x, 0);
  const Expr completed = concat({mask, filled(batch * 2 - dim(mask, 0), 0, mask)}, 0);
  const Exprs bounds = split(reshape(completed, Sizes{-1, 1, 1, 1}), 0, 2);
  const Expr keys = a.key_positions();
  return op("Or", {keys > bounds[0] - 1, keys < bounds[1]});
}

// What Attention and MultiHeadAttention share. `past` counts the keys before the first query.
void apply_settings(Attention& a, const Function& f, const Expr& padding, const Expr& bias,
                    const Expr& past) {
  a.scale = f.real("scale");
  a.mask = bias;
  if (padding) a.hide(padding_of(a, padding), f.real("mask_filter_value"));
  if (!f.flag("unidirectional")) return;
  // The last query sees every key, even where there are more new keys than queries.
  const Expr is_last = equal(a.query_positions({}), a.q.tokens() - 1);
  a.hide(a.key_positions() > where(is_last, a.k.tokens(), a.query_positions(past)));
}

Exprs split_into(const Expr& x, const Sizes& sizes) {
  return op_outputs(sizes.size(), "Split", {x, sizes}, {{"axis", -1}});
}

// The input's projections to queries, keys and values lie side by side in one matrix.
Exprs projecting_attention(const Function& f) {
  if (f[3] && !f[3].type().has_rank()) return {};
  const int64_t heads = f.integer("num_heads");
  const Expr all = plus(matmul(with_rank(f[0], 3), with_rank(f[1], 2)), with_rank(f[2], 1));
  const Sizes widths = f.ints("qkv_hidden_sizes");
  const Exprs parts = widths.empty() ? split(all, -1, 3) : split_into(all, widths);
  Attention a{{parts[0], heads}, {parts[1], heads}, {parts[2], heads}};

  const Expr past = with_rank(f[4], 5);
  if (past) {
    a.k = a.k.after(squeeze(slice(past, 0, 0, 1), {0}));
    a.v = a.v.after(squeeze(slice(past, 0, 1), {0}));
  }
  apply_settings(a, f, f[3], f[5], past ? dim(past, 3) : Expr());
  if (!f.is_wanted(1)) return {a.output()};
  return {a.output(), concat({unsqueeze(a.k.split(), {0}), unsqueeze(a.v.split(), {0})}, 0)};
}

// From [batch, tokens, heads, parts, depth], each part as [batch, tokens, heads * depth].
Exprs unpacked(const Expr& packed, int64_t count) {
  Exprs parts = split(with_rank(packed, 5), 3, count);
  for (Expr& part : parts) part = join_heads(part);
  return parts;
}

Exprs multi_head_attention(const Function& f) {
  if ((f[2] && !f[1].type().has_rank()) || (f[4] && !f[4].type().has_rank())) return {};
  Exprs parts{f[0], f[1], f[2]};
  if (!f[1]) {
    parts = unpacked(f[0], 3);
  } else if (!f[2]) {
    parts = unpacked(f[1], 2);
    parts.insert(parts.begin(), f[0]);
  }
  // Keys and values of rank 4 come from a cache, and already have their bias.
  const bool is_cached = parts[1].type().has_rank(4);
  const Expr bias = with_rank(f[3], 1);
  const Expr width = dim(parts[0], -1);
  const auto heads = [&](size_t index, const Term& start, const Term& end) -> Heads {
    if (index > 0 && is_cached) return {with_rank(parts[index], 4)};
    const Expr x = with_rank(parts[index], 3);
    return {bias ? x + slice(bias, 0, start, end) : x, f.integer("num_heads")};
  };
  Attention a{heads(0, 0, width), heads(1, width, width * 2).after(f[6]),
              heads(2, width * 2, to_end).after(f[7])};
  apply_settings(a, f, f[4], f[5], f[6] ? dim(f[6], 2) : Expr());
  return {a.output(), a.k.split(), a.v.split(), f.is_wanted(3) ? a.steps().masked : Expr()};
}

// The cache, grown to `total` tokens if it is shorter, with the new ones after each item's `past`.
Heads stored(const Heads& tokens, const Expr& cache, const Expr& past, const Expr& total) {
  const Expr rows = tokens.split();
  const Expr held = cache ? dim(cache, 2) : as_expr(Sizes{0}, rows);
  const Expr size = op("Max", {total, held});
  const Expr room = filled(list({dim(rows, 0), dim(rows, 1), size - held, dim(rows, 3)}), 0, rows);
  return {op("TensorScatter", {concat({cache, room}, 2), rows, past}), tokens.count, size};
}

// Each item of the batch has a length of its own, and its cache is padded on the right.
Exprs group_query_attention(const Function& f) {
  const int64_t heads = f.integer("num_heads");
  const int64_t groups = f.integer("kv_num_heads");
  Exprs parts{with_rank(f[0], 3), with_rank(f[1], 3), with_rank(f[2], 3)};
  if (!f[1]) {
    const Expr depth = dim(parts[0], 2) / (Dim(groups) * 2 + heads).value();
    const Expr widths = depth * Sizes{heads, groups, groups};
    parts = op_outputs(3, "Split", {parts[0], widths}, {{"axis", 2}});
  }
  Attention a{{parts[0], heads},
              {parts[1], groups},
              {parts[2], groups},
              f.real("scale"),
              f.real("softcap")};

  const Expr lengths = reshape(cast(f[5], DType::i64), Sizes{-1}) + 1;
  const Expr past = op("Max", {lengths - a.q.tokens(), 0});
  const Expr total = reshape(cast(f[6], DType::i64), Sizes{1});
  if (f.flag("do_rotary")) {
    const Expr steps = iota(a.q.tokens());
    // A first prompt starts at the first of the given positions, and ignores the rest.
    const Expr positions = f[9] ? where(equal(total, a.q.tokens()),
                                        gather(reshape(f[9], Sizes{-1}), Sizes{0}) + steps, f[9])
                                : unsqueeze(past, {1}) + steps;
    for (Heads* x : {&a.q, &a.k}) {
      x->x = rotate(*x, gather(f[7], positions), gather(f[8], positions),
                    f.flag("rotary_interleaved"));
    }
  }
  a.k = stored(a.k, f[3], past, total);
  a.v = stored(a.v, f[4], past, total);

  const Expr distances = a.query_positions(unsqueeze(past, {1, 2, 3})) - a.key_positions();
  a.hide(distances < 0);
  if (const int64_t window = f.integer("local_window_size"); window > 0)
    a.hide(distances > window - 1);
  if (f[10]) a.add_short_mask(f[10]);
  a.sinks = f[11] || f.integer("smooth_softmax") != 1 ? f[11] : as_expr(0, a.q.x);
  return {a.output(), a.k.x, a.v.x};
}

Exprs rotary_embedding(const Function& f) {
  if (!f[0].type().has_rank() || !f[1].type().has_rank()) return {};
  const Heads x{f[0], f.integer("num_heads")};
  // A single number is the position of the first token.
  const Expr positions =
      f[1].type().has_rank(2) ? f[1] : reshape(f[1], Sizes{1, 1}) + iota(x.tokens());
  return {rotate(x, gather(f[2], positions), gather(f[3], positions), f.flag("interleaved"))};
}

}  // namespace

void add_microsoft_attention_expansions(Expansions& table) {
  table["com.microsoft.Attention"] = projecting_attention;
  table["com.microsoft.GroupQueryAttention"] = group_query_attention;
  table["com.microsoft.MultiHeadAttention"] = multi_head_attention;
  table["com.microsoft.RotaryEmbedding"] = rotary_embedding;
}

}  // namespace graft::functions
