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

// The queries follow the past tokens, or else end with each item's last valid key.
void hide_by_position(Attention& a, const Function& f) {
  const int64_t left = f.integer("left_window_size");
  const int64_t right = f.flag("is_causal") ? 0 : f.integer("right_window_size");
  const Expr lengths = f[6] ? reshape(f[6], Sizes{-1, 1, 1, 1}) : Expr();
  if (lengths) a.hide(a.key_positions() > lengths - 1);
  if (left < 0 && right < 0) return;
  const Expr past = f[4] ? dim(f[4], 2) : lengths ? lengths - a.q.tokens() : Expr();
  const Expr distances = a.key_positions() - a.query_positions(past);
  if (left >= 0) a.hide(distances < -left);
  if (right >= 0) a.hide(distances > right);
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
  hide_by_position(a, f);
  a.zeroes_hidden_rows = f[3] || f[6] || f.integer("left_window_size") >= 0;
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

// The operands are one state, those that are `sliced`, and those that every step reads whole.
Exprs scan(Graph step, const Exprs& operands, size_t sliced) {
  const Node node =
      operands[0].builder().add({.op = "Scan",
                                 .inputs = {operands.begin(), operands.end()},
                                 .attributes = {{"num_states", 1}, {"num_scan_inputs", sliced}},
                                 .output_count = step.results().size(),
                                 .subgraphs = {step}});
  require(node.fault().empty(), node.fault());
  Exprs outputs;
  for (const Value output : node.outputs()) outputs.push_back(operands[0].beside(output));
  return outputs;
}

// One token of LinearAttention. The state is [batch, groups, depth, value depth], and each other
// operand is [batch, groups, rows, columns], with a row for each of the group's heads.
Graph linear_attention_step(const Exprs& operands, bool decays, bool corrects, bool shows_state) {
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
  if (shows_state) body.result(state);
  return body.graph();
}

Exprs linear_attention(const Function& f) {
  const int64_t heads = f.integer("q_num_heads");
  const int64_t key_heads = f.integer("kv_num_heads");
  const int64_t groups = std::max(key_heads, f.integer("v_num_heads"));
  const DType wide = f[0].dtype() == DType::f64 ? DType::f64 : DType::f32;
  // [batch, tokens, count * rows * columns]  =>  [tokens, batch, count, rows, columns]
  const auto by_token = [&](const Expr& given, int64_t count, int64_t rows = 1) {
    const Expr x = with_rank(cast(given, wide), 3);
    const Expr shape = list({0, 0, count, rows, dim(x, 2) / (count * rows)});
    return transpose(reshape(x, shape), {1, 0, 2, 3, 4});
  };
  // With more heads of values, adjacent ones share their queries and keys.
  const auto by_group = [&](const Expr& x) {
    if (groups == key_heads) return x;
    return gather(x, iota(as_expr(Sizes{groups}, x)) / (groups / key_heads), 2);
  };
  const Expr q = by_group(by_token(f[0], key_heads, heads / key_heads));
  const Expr k = by_group(by_token(f[1], key_heads));
  const Expr v = by_token(f[2], groups);
  const Expr state = f[3] ? with_rank(cast(f[3], wide), 4)
                          : filled(list({dim(k, 1), groups, dim(k, 4), dim(v, 4)}), 0, k);

  Exprs operands{state, q, k, v};
  if (f[4]) operands.push_back(op("Exp", {by_token(f[4], groups)}));
  if (f[5]) operands.push_back(transpose(by_token(f[5], 1), {0, 1, 4, 2, 3}));
  const bool shows_states = f.is_wanted(2);
  const Exprs results = scan(linear_attention_step(operands, bool(f[4]), bool(f[5]), shows_states),
                             operands, operands.size() - 1);

  // The sizes are stated, because a Scan over no tokens may not know them.
  const auto by_item = [&](const Expr& x, const Terms& sizes) {
    Terms shape{dim(q, 1), dim(q, 0)};
    shape.append_range(sizes);
    return reshape_to(transpose(x, {1, 0, 2, 3, 4}), shape);
  };
  const Expr y = by_item(results[1], {dim(v, 4) * std::max(heads, groups)});
  const DType kept = (f[3] ? f[3] : f[0]).dtype();
  return {cast(scaled(y, f.real("scale"), q), f[0].dtype()), cast(results[0], kept),
          shows_states ? cast(by_item(results[2], {dims_from(state, 1)}), kept) : Expr()};
}

Exprs causal_conv_with_state(const Function& f) {
  const Expr x = f[0];
  const Dim channels = f[1].type().dim(0);
  if (!channels.is_static()) return {};
  const int64_t dilation = f.integer("dilation");
  const Expr past =
      f[3] ? f[3] : filled(list({dim(x, 0), dim(x, 1), (dim(f[1], 2) - 1) * dilation}), 0, x);
  if (x.type().dim(2).is(0)) return {x, past};
  const Expr padded = concat({past, x}, 2);
  const Expr sum = op("Conv", {widened(padded), widened(f[1]), widened(f[2])},
                      {{"group", channels.value()}, {"dilations", Sizes{dilation}}});
  const Expr y = f.text("activation") == "none" ? sum : op("Swish", {sum});
  return {cast(y, x.dtype()), slice(padded, 2, dim(x, 2))};
}

Exprs gated_unit(const Function& f, const char* activation) {
  return {
      cast(op(activation, {widened(f[0])}, f.node().attributes()) * widened(f[1]), f[0].dtype())};
}

// One product for each group that is chosen, with all the tokens that chose it. ONNX's own formula
// would copy a matrix of weights for each choice.
Exprs grouped_matmul(const Function& f) {
  const Expr x = with_rank(f[0], 2);
  const Expr weights = with_rank(f[1], 3);
  const Expr choices = with_rank(f[2], 2);
  const Expr flat = reshape_to(choices, {dim(choices, 0) * dim(choices, 1)});
  const Expr width = dim(weights, f.flag("transB") ? 1 : 2);
  const Exprs operands{filled(list({dim(flat, 0), width}), 0, x),
                       op("Unique", {flat}),
                       flat,
                       dim(choices, 1),
                       x,
                       weights};

  const Builder body = x.builder().subgraph();
  const auto argument = [&](const Type& type) { return Expr(body.graph(), body.argument(type)); };
  const auto operand = [&](size_t index) {
    return argument(operands[index].type().without_contents());
  };
  const Expr y = operand(0);
  const Expr group = argument(Type(flat.dtype(), Shape()));
  const Expr rows = squeeze(op("NonZero", {equal(operand(2), group)}), {0});
  const Expr tokens = rows / operand(3);
  const Expr left = gather(operand(4), tokens);
  const Expr product = op("Gemm", {left, gather(operand(5), group)}, f.node().attributes());
  body.result(op("ScatterND", {y, unsqueeze(rows, {1}), product}));

  const Expr products =
      reshape_to(scan(body.graph(), operands, 1)[0], {dims_from(choices, 0), width});
  return {f[3] ? products + gather(f[3], choices) : products};
}

}  // namespace

void add_transformer_expansions(Expansions& table) {
  table["Attention"] = attention;
  table["ai.onnx.preview.FlexAttention"] = flex_attention;
  table["RotaryEmbedding"] = rotary_embedding;
  table["GeGLU"] = [](const Function& f) { return gated_unit(f, "Gelu"); };
  table["SwiGLU"] = [](const Function& f) { return gated_unit(f, "Swish"); };
  table["GroupedMatMul"] = grouped_matmul;
  for (const char* domain : {"", "com.microsoft."}) {
    table[cat(domain, "LinearAttention")] = linear_attention;
    table[cat(domain, "CausalConvWithState")] = causal_conv_with_state;
  }
}

}  // namespace graft::functions
