// ONNX's functions for the layers of language models.
#include "attention.h"

namespace graft::functions {
namespace {

// An operand that may have either layout. Without a number of heads, only the split one is valid.
Heads heads_of(const Function& f, size_t input, const char* count) {
  if (!f.has(count) || f[input].type().has_rank(4)) return {with_rank(f[input], 4)};
  return f[input].type().has_rank() ? Heads{with_rank(f[input], 3), f.integer(count)} : Heads();
}

// Here a scale of zero means what it says.
void apply_scale(Attention& a, const Function& f) {
  if (!f.has("scale")) return;
  a.scale = f.real("scale");
  if (a.scale == 0) a.q.x = a.q.x * 0;
}

Exprs attention(const Function& f) {
  Attention a{.q = heads_of(f, 0, "q_num_heads"),
              .k = heads_of(f, 1, "kv_num_heads"),
              .v = heads_of(f, 2, "kv_num_heads"),
              .softcap = f.real("softcap")};
  if (!a.q.x || !a.k.x || !a.v.x) return {};
  a.k = a.k.after(f[4]);
  a.v = a.v.after(f[5]);
  apply_scale(a, f);
  if (f.has("softmax_precision")) a.precision = dtype_from_number(f.integer("softmax_precision"));

  if (const Expr mask = f[3]) {
    const bool is_bool = mask.dtype() == DType::boolean;
    a.add_short_mask(is_bool ? where(mask, 0, as_expr(minus_infinity, a.q.x))
                             : cast(mask, a.q.x.dtype()));
  }
  if (f.flag("is_causal"))
    a.hide(a.key_positions() > a.query_positions(f[4] ? dim(f[4], 2) : Expr()));
  if (const Expr lengths = f[6])
    a.hide(a.key_positions() > reshape(lengths - 1, Sizes{-1, 1, 1, 1}));
  a.zeroes_hidden_rows = f[3] || f[6];
  if (!f.is_wanted(3)) return {a.output(), a.k.split(), a.v.split()};

  const auto steps = a.steps();
  const std::array shown{steps.scaled, steps.capped, steps.masked, steps.weights};
  return {a.blend(steps.weights), a.k.split(), a.v.split(),
          shown.at(f.integer("qk_matmul_output_mode"))};
}

Exprs flex_attention(const Function& f) {
  const std::vector<Graph> modifiers = f.node().subgraphs();
  const DType precision = modifiers[0].arguments()[0].dtype();
  const auto heads = [&](size_t input) { return Heads{cast(with_rank(f[input], 4), precision)}; };
  Attention a{heads(0), heads(1), heads(2)};
  apply_scale(a, f);
  const auto is_identity = [](Graph graph) { return graph.results()[0] == graph.arguments()[0]; };
  if (std::ranges::all_of(modifiers, is_identity)) return {cast(a.output(), f[0].dtype())};

  const auto modified = [&](size_t index, const Expr& scores) {
    std::vector<Value> arguments{scores};
    for (size_t i = 3; i < f.node().input_count(); ++i) arguments.push_back(f[i]);
    return scores.beside(scores.builder().inline_graph(modifiers[index], arguments)[0]);
  };
  const Expr weights = modified(1, op("Softmax", {modified(0, a.steps().scaled)}));
  return {cast(a.blend(weights), f[0].dtype())};
}

Exprs rotary_embedding(const Function& f) {
  const Heads x = heads_of(f, 0, "num_heads");
  if (!x.x) return {};
  const auto by_token = [&](const Expr& cache) { return f[3] ? gather(cache, f[3]) : cache; };
  return {rotate(x, by_token(f[1]), by_token(f[2]), f.flag("interleaved"))};
}

// One token of LinearAttention. The state is [batch, groups, depth, value depth], and each other
// operand is [batch, groups, rows, columns], with a row for each of the group's heads.
Graph linear_attention_step(const Exprs& operands, bool decays, bool corrects) {
  const Builder body = operands[0].builder().subgraph();
  Exprs arguments;
  for (const Expr& operand : operands) {
    const Shape shape = operand.type().shape();
    const Type type(operand.dtype(), shape.slice(shape.size() - 4));
    arguments.emplace_back(body.graph(), body.argument(type));
  }
  const auto column = [](const Expr& row) { return transpose(row, {0, 1, 3, 2}); };
  const Expr q = arguments[1];
  const Expr k = arguments[2];
  Expr v = arguments[3];
  Expr state = arguments[0];
  if (decays) state = state * column(arguments[4]);
  if (corrects) v = arguments.back() * (v - matmul(k, state));
  state = state + column(k) * v;
  body.result(state);
  body.result(matmul(q, state));
  return body.graph();
}

Exprs linear_attention(const Function& f) {
  const int64_t heads = f.integer("q_num_heads");
  const int64_t groups = f.integer("kv_num_heads");
  const DType wide = f[0].dtype() == DType::f64 ? DType::f64 : DType::f32;
  // [batch, tokens, count * rows * columns]  =>  [tokens, batch, count, rows, columns]
  const auto by_token = [&](const Expr& x, int64_t count, int64_t rows = 1) {
    return transpose(reshape(cast(x, wide), Sizes{0, 0, count, rows, -1}), {1, 0, 2, 3, 4});
  };
  const Expr q = by_token(f[0], groups, heads / groups);
  const Expr k = by_token(f[1], groups);
  const Expr v = by_token(f[2], groups);
  const Expr state = f[3] ? with_rank(cast(f[3], wide), 4)
                          : filled(list({dim(k, 1), groups, dim(k, 4), dim(v, 4)}), 0, k);

  Exprs operands{state, q, k, v};
  if (f[4]) operands.push_back(op("Exp", {by_token(f[4], groups)}));
  if (f[5]) operands.push_back(transpose(by_token(f[5], 1), {0, 1, 4, 2, 3}));
  const Node scan =
      q.builder().add({.op = "Scan",
                       .inputs = {operands.begin(), operands.end()},
                       .attributes = {{"num_states", 1}, {"num_scan_inputs", operands.size() - 1}},
                       .output_count = 2,
                       .subgraphs = {linear_attention_step(operands, bool(f[4]), bool(f[5]))}});
  require(scan.fault().empty(), scan.fault());

  const Expr y = join_heads(transpose(q.beside(scan.output(1)), {1, 0, 2, 3, 4}));
  return {cast(scaled(y, f.real("scale"), q), f[0].dtype()),
          cast(q.beside(scan.output(0)), (f[3] ? f[3] : f[0]).dtype())};
}

Exprs causal_conv_with_state(const Function& f) {
  const Expr x = f[0];
  const Dim channels = f[1].type().dim(0);
  if (!channels.is_static()) return {};
  const Expr past = f[3] ? f[3] : filled(list({dim(x, 0), dim(x, 1), dim(f[1], 2) - 1}), 0, x);
  const Expr padded = concat({past, x}, 2);
  // A narrow float is rounded once, after the activation.
  const DType wide = x.dtype() == DType::f64 ? DType::f64 : DType::f32;
  const Expr sum = op("Conv", {cast(padded, wide), cast(f[1], wide), cast(f[2], wide)},
                      {{"group", channels.value()}});
  const Expr y = f.text("activation") == "none" ? sum : op("Swish", {sum});
  return {cast(y, x.dtype()), slice(padded, 2, dim(x, 2))};
}

}  // namespace

void add_transformer_expansions(Expansions& table) {
  table["Attention"] = attention;
  table["ai.onnx.preview.FlexAttention"] = flex_attention;
  table["RotaryEmbedding"] = rotary_embedding;
  for (const char* domain : {"", "com.microsoft."}) {
    table[cat(domain, "LinearAttention")] = linear_attention;
    table[cat(domain, "CausalConvWithState")] = causal_conv_with_state;
  }
}

}  // namespace graft::functions
