// Each rule takes a whole chain at once, so that a weight is rewritten only once.
#include <numeric>

#include "channel_map.h"
#include "common/patterns.h"

namespace graft {
namespace {

// False unless input 1 is a float32 constant with some elements.
Tensor weights_of(Node node) {
  const Tensor weights = node.input(1).constant();
  return weights && weights.dtype() == DType::f32 && weights.count() > 0 ? weights : Tensor();
}

// Input 2, or zeros when it is omitted.
std::optional<std::vector<double>> bias_of(Node node, const Channels& channels) {
  return node.input(2) ? per_channel(node.input(2), channels) : std::vector<double>(channels.count);
}

Chain chain_after(Node node, const Channels& channels) {
  return chain_from(node.output().only_user(), node.output(), channels);
}

Value floats(const Builder& builder, const std::vector<double>& items, const Sizes& shape) {
  const std::vector<float> narrow(items.begin(), items.end());
  return builder.constant(DType::f32, shape, narrow.data());
}

// A copy of weights [rows, columns, ...] with each block times factor(row, column).
template <class Factor>
Value scaled(const Builder& builder, Tensor weights, const Factor& factor) {
  const Value copy = builder.constant(DType::f32, weights.shape());
  const size_t rows = weights.dim(0);
  const size_t columns = weights.dim(1);
  const size_t block = weights.count() / (rows * columns);
  const float* from = weights.data<float>();
  auto* to = copy.constant().data<float>();
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column, from += block) {
      const double by = factor(row, column);
      to = std::transform(from, from + block, to,
                          [by](float w) { return static_cast<float>(w * by); });
    }
  }
  return copy;
}

// Replaces the end of `after` with a twin of `node`, whose bias goes through that chain.
void replace_layer(Rewriter& rewriter, Node node, Value x, Value weights, std::vector<double> bias,
                   const Chain& after, Attributes attributes) {
  for (size_t c = 0; c < bias.size(); ++c)
    bias[c] = after.map.scale[c] * bias[c] + after.map.shift[c];
  const Node twin =
      rewriter.add({.op = std::string(node.op()),
                    .inputs = {x, weights, floats(rewriter, bias, {std::ssize(bias)})},
                    .attributes = std::move(attributes),
                    .name = std::string(node.name())});
  Rewriter::replace(after.end, twin.output());
}

bool is_padded(Node conv) {
  const Ints pads = conv.ints("pads");
  return conv.text("auto_pad").starts_with("SAME") ||
         std::any_of(pads.begin(), pads.end(), [](int64_t pad) { return pad != 0; });
}

// s * Conv(x, w, b) + t  =>  Conv(x, s*w, s*b + t)
// Conv(s*x + t, w, b)    =>  Conv(x, w*s, b + sum(w*t)), where no padding would miss the t
bool fold_into_conv(Rewriter& rewriter, Node conv) {
  const Tensor weights = weights_of(conv);
  if (!weights) return false;
  const size_t filters = weights.dim(0);
  const size_t depth = weights.dim(1);
  const size_t groups = conv.integer("group");
  if (groups == 0 || filters % groups != 0) return false;
  auto bias = bias_of(conv, {1, 0, filters});
  const Chain before =
      chain_into(conv.input(0), {weights.rank(), 1, depth * groups}, !is_padded(conv));
  const Chain after = chain_after(conv, {weights.rank(), 1, filters});
  if (!bias || before.length + after.length == 0) return false;

  const auto channel = [&](size_t filter, size_t i) {
    return filter / (filters / groups) * depth + i;
  };
  if (before.map.shifts()) {
    const size_t taps = weights.count() / (filters * depth);
    const float* tap = weights.data<float>();
    for (size_t filter = 0; filter < filters; ++filter)
      for (size_t i = 0; i < depth; ++i, tap += taps)
        (*bias)[filter] +=
            before.map.shift[channel(filter, i)] * std::accumulate(tap, tap + taps, 0.0);
  }
  const auto factor = [&](size_t filter, size_t i) {
    return after.map.scale[filter] * before.map.scale[channel(filter, i)];
  };
  const bool scales = before.map.scales() || after.map.scales();
  replace_layer(rewriter, conv, before.end,
                scales ? scaled(rewriter, weights, factor) : conv.input(1), *bias, after,
                conv.attributes());
  return true;
}

// s * ConvTranspose(x, w, b) + t  =>  ConvTranspose(x, s*w, s*b + t)
bool fold_into_conv_transpose(Rewriter& rewriter, Node conv) {
  const Tensor weights = weights_of(conv);
  if (!weights) return false;
  const size_t depth = weights.dim(0);
  const size_t width = weights.dim(1);
  const size_t groups = conv.integer("group");
  if (groups == 0 || depth % groups != 0) return false;
  const auto bias = bias_of(conv, {1, 0, width * groups});
  const Chain after = chain_after(conv, {weights.rank(), 1, width * groups});
  if (!bias || after.length == 0) return false;

  const auto factor = [&](size_t input, size_t i) {
    return after.map.scale[input / (depth / groups) * width + i];
  };
  replace_layer(rewriter, conv, conv.input(0),
                after.map.scales() ? scaled(rewriter, weights, factor) : conv.input(1), *bias,
                after, conv.attributes());
  return true;
}

// s * Gemm(x, w, b) + t  =>  Gemm(x, s*w, s*beta*b + t)
bool fold_into_gemm(Rewriter& rewriter, Node gemm) {
  const Tensor weights = weights_of(gemm);
  if (!weights) return false;
  const bool transposed = gemm.flag("transB");
  const Channels columns{2, 1, static_cast<size_t>(weights.dim(transposed ? 0 : 1))};
  auto bias = bias_of(gemm, columns);
  const Chain after = chain_after(gemm, columns);
  if (!bias || after.length == 0) return false;

  const double beta = gemm.real("beta");
  for (double& item : *bias) item *= beta;
  const auto factor = [&](size_t row, size_t column) {
    return after.map.scale[transposed ? row : column];
  };
  replace_layer(rewriter, gemm, gemm.input(0),
                after.map.scales() ? scaled(rewriter, weights, factor) : gemm.input(1), *bias,
                after, gemm.attributes().erase("beta"));
  return true;
}

// s * MatMul(x, w) + t  =>  MatMul(x, s*w) + t
bool fold_into_matmul(Rewriter& rewriter, Node matmul) {
  const Tensor weights = weights_of(matmul);
  const Type type = matmul.output().type();
  if (!weights || weights.rank() != 2 || !type.has_rank()) return false;
  const int64_t columns = weights.dim(1);
  const Chain after =
      chain_after(matmul, {type.rank(), type.rank() - 1, static_cast<size_t>(columns)});
  if (!after.map.scales()) return false;

  const auto factor = [&](size_t, size_t column) { return after.map.scale[column]; };
  Value y = rewriter.add("MatMul", {matmul.input(0), scaled(rewriter, weights, factor)});
  if (after.map.shifts())
    y = rewriter.add("Add", {y, floats(rewriter, after.map.shift, {columns})});
  Rewriter::replace(after.end, y);
  return true;
}

// Whether fold_into_matmul would take a scale that was this value's only use.
bool ends_matmul_chain(Value y) {
  const Type type = y.type();
  if (!type.has_rank() || type.has_rank(0) || !type.dim(-1).is_static()) return false;
  const Channels columns{type.rank(), type.rank() - 1, static_cast<size_t>(type.dim(-1).value())};
  const Node add = private_producer(y, "Add");
  const size_t side = add && add.input(0).constant() ? 1 : 0;
  if (add && !add.input(1 - side).constant()) return false;
  const Node matmul = private_producer(add ? add.input(side) : y, "MatMul");
  const Tensor weights = matmul ? weights_of(matmul) : Tensor();
  return weights && weights.rank() == 2 && (!add || per_channel(add.input(1 - side), columns));
}

// Attention scales its queries after it splits their heads; this brings the scale to the weights.
// Transpose(Reshape(MatMul(x, w) + b)) * s  =>  Transpose(Reshape((MatMul(x, w) + b) * s))
bool hoist_scale(Rewriter& rewriter, Node mul) {
  const auto operand = scalar_operand(mul);
  if (!operand) return false;
  std::vector<Node> moves;
  Value source = operand->other;
  while (private_producer(source, "Transpose") || private_producer(source, "Reshape")) {
    moves.push_back(source.producer());
    if (!moves.back().control_inputs().empty()) return false;
    source = moves.back().input(0);
  }
  if (moves.empty() || source.dtype() != DType::f32 || !ends_matmul_chain(source)) return false;

  const Value scale = rewriter.scalar(static_cast<float>(operand->scalar));
  std::unordered_map<Value, Value> values{{source, rewriter.add("Mul", {source, scale})}};
  rewriter.copy_nodes({moves.rbegin(), moves.rend()}, values);
  Rewriter::replace(mul, values.at(operand->other));
  return true;
}

// BatchNormalization(x, ...)  =>  x * s + t
bool expand_normalization(Rewriter& rewriter, Node node) {
  const Value x = node.input(0);
  const Tensor scale = weights_of(node);
  if (!scale || !x.type().has_rank() || x.type().rank() < 2) return false;
  const size_t rank = x.type().rank();
  const Chain chain = chain_from(node, x, {rank, 1, static_cast<size_t>(scale.count())});
  if (chain.length == 0) return false;

  Sizes shape = Sizes::filled(rank, 1);
  shape[1] = scale.count();
  const Value product = rewriter.add("Mul", {x, floats(rewriter, chain.map.scale, shape)});
  Rewriter::replace(chain.end,
                    rewriter.add("Add", {product, floats(rewriter, chain.map.shift, shape)}));
  return true;
}

void fold_affine(const PassRun& run) {
  run.apply({{"Mul", hoist_scale, "scale before Reshape"}});
  run.apply({{"Conv", fold_into_conv},
             {"ConvTranspose", fold_into_conv_transpose},
             {"Gemm", fold_into_gemm},
             {"MatMul", fold_into_matmul}});
  run.apply({{"BatchNormalization", expand_normalization}});
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "fold-affine",
       .summary = "Folds constant scales and shifts into the weights beside them",
       .run = graft::fold_affine}));
}
