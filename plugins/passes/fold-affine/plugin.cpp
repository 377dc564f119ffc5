// Each rule takes a whole chain at once, so that a weight is rewritten only once.
#include <bit>
#include <cstring>
#include <utility>

#include "channel_map.h"
#include "common/axis_order.h"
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

// Where the node keeps the channels of an image.
Channels image_channels(Node node, size_t rank, size_t count) {
  return {rank, normalize_axis(AxisOrder(node).channel_axis(), rank), count};
}

// A node's weights as [rows, columns, taps...], which is ONNX's order, whatever their own.
struct Weights {
  explicit Weights(Node node)
      : tensor(weights_of(node)),
        taps_first(AxisOrder(node).taps_first()),
        rows(tensor.dim(taps_first ? -1 : 0)),
        columns(tensor.dim(taps_first ? -2 : 1)) {}

  // Calls `visit(row, column, weight)` for each, in the stored order. They are read where they lie,
  // because aligning those of a mapped file would copy them.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const size_t taps = tensor.count() / (rows * columns);
    auto next = [from = tensor.data()]() mutable {
      float weight = 0;
      std::memcpy(&weight, std::exchange(from, from + sizeof(weight)), sizeof(weight));
      return weight;
    };
    if (taps_first) {
      for (size_t tap = 0; tap < taps; ++tap)
        for (size_t column = 0; column < columns; ++column)
          for (size_t row = 0; row < rows; ++row) visit(row, column, next());
    } else {
      for (size_t row = 0; row < rows; ++row) {
        // Most weights have one tap, and then a loop over taps would be most of the work.
        for (size_t column = 0; taps == 1 && column < columns; ++column) visit(row, column, next());
        for (size_t column = 0; taps > 1 && column < columns; ++column)
          for (size_t tap = 0; tap < taps; ++tap) visit(row, column, next());
      }
    }
  }

  Tensor tensor;
  bool taps_first;
  size_t rows;
  size_t columns;
};

// A copy of the weights, each times factor(row, column); false if they leave float32's range. Only
// the largest counts, because trained layers have dead channels whose weights underflow harmlessly.
template <class Factor>
Value scaled(const Builder& builder, const Weights& weights, const Factor& factor) {
  const Value copy = builder.constant(DType::f32, weights.tensor.shape());
  auto* to = copy.constant().data<float>();
  int32_t largest = 0;  // The bits of magnitudes have their order, and are cheaper to compare.
  weights.for_each([&](size_t row, size_t column, float weight) {
    const auto product = static_cast<float>(weight * factor(row, column));
    largest = std::max(largest, std::bit_cast<int32_t>(product) & INT32_MAX);
    *to++ = product;
  });
  return keeps_precision(std::bit_cast<float>(largest)) ? copy : Value();
}

// Replaces the end of `after` with a twin of `node`, whose bias goes through that chain.
bool replace_layer(Rewriter& rewriter, Node node, Value x, Value weights, std::vector<double> bias,
                   const Chain& after, Attributes attributes) {
  for (size_t c = 0; c < bias.size(); ++c)
    bias[c] = after.map.scale[c] * bias[c] + after.map.shift[c];
  if (!weights || !std::ranges::all_of(bias, fits_float)) return false;
  const Node twin =
      rewriter.add({.op = std::string(node.op()),
                    .inputs = {x, weights, floats(rewriter, bias, {std::ssize(bias)})},
                    .attributes = std::move(attributes),
                    .name = std::string(node.name())});
  Rewriter::replace(after.end, twin.output());
  return true;
}

bool is_padded(Node conv) {
  const Ints pads = conv.ints("pads");
  return conv.text("auto_pad").starts_with("SAME") ||
         std::ranges::any_of(pads, [](int64_t pad) { return pad != 0; });
}

// s * Conv(x, w, b) + t  =>  Conv(x, s*w, s*b + t)
// Conv(s*x + t, w, b)    =>  Conv(x, w*s, b + sum(w*t)), where no padding would miss the t
bool fold_into_conv(Rewriter& rewriter, Node conv) {
  if (!weights_of(conv)) return false;
  const Weights weights(conv);
  const size_t rank = weights.tensor.rank();
  const size_t filters = weights.rows;
  const size_t depth = weights.columns;
  const size_t groups = conv.integer("group");
  if (groups == 0 || filters % groups != 0) return false;
  auto bias = bias_of(conv, {1, 0, filters});
  const Chain before =
      chain_into(conv.input(0), image_channels(conv, rank, depth * groups), !is_padded(conv));
  const Chain after = chain_after(conv, image_channels(conv, rank, filters));
  if (!bias || before.length + after.length == 0) return false;

  // A table, because a division for each weight would take longer than the rest of the load.
  std::vector<size_t> first_channels(filters);
  for (size_t filter = 0; filter < filters; ++filter)
    first_channels[filter] = filter / (filters / groups) * depth;
  const auto channel = [&](size_t filter, size_t i) { return first_channels[filter] + i; };
  if (before.map.shifts()) {
    weights.for_each([&](size_t filter, size_t i, float weight) {
      (*bias)[filter] += before.map.shift[channel(filter, i)] * weight;
    });
  }
  const auto factor = [&](size_t filter, size_t i) {
    return after.map.scale[filter] * before.map.scale[channel(filter, i)];
  };
  const bool scales = before.map.scales() || after.map.scales();
  return replace_layer(rewriter, conv, before.end,
                       scales ? scaled(rewriter, weights, factor) : conv.input(1), *bias, after,
                       conv.attributes());
}

// s * ConvTranspose(x, w, b) + t  =>  ConvTranspose(x, s*w, s*b + t)
bool fold_into_conv_transpose(Rewriter& rewriter, Node conv) {
  if (!weights_of(conv)) return false;
  const Weights weights(conv);
  const size_t depth = weights.rows;
  const size_t width = weights.columns;
  const size_t groups = conv.integer("group");
  if (groups == 0 || depth % groups != 0) return false;
  const auto bias = bias_of(conv, {1, 0, width * groups});
  const Chain after =
      chain_after(conv, image_channels(conv, weights.tensor.rank(), width * groups));
  if (!bias || after.length == 0) return false;

  const auto factor = [&](size_t input, size_t i) {
    return after.map.scale[input / (depth / groups) * width + i];
  };
  return replace_layer(rewriter, conv, conv.input(0),
                       after.map.scales() ? scaled(rewriter, weights, factor) : conv.input(1),
                       *bias, after, conv.attributes());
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
  return replace_layer(rewriter, gemm, gemm.input(0),
                       after.map.scales() ? scaled(rewriter, Weights(gemm), factor) : gemm.input(1),
                       *bias, after, gemm.attributes().erase("beta"));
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
  const Value folded = scaled(rewriter, Weights(matmul), factor);
  if (!folded) return false;
  Value y = rewriter.add("MatMul", {matmul.input(0), folded});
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
  const Channels channels = image_channels(node, rank, scale.count());
  const Chain chain = chain_from(node, x, channels);
  if (chain.length == 0) return false;

  Sizes shape = Sizes::filled(rank, 1);
  shape[channels.axis] = scale.count();
  const Value product = rewriter.add("Mul", {x, floats(rewriter, chain.map.scale, shape)});
  Rewriter::replace(chain.end,
                    rewriter.add("Add", {product, floats(rewriter, chain.map.shift, shape)}));
  return true;
}

// BiasAdd(x, b)  =>  x + b, labelled with the format that the BiasAdd stated
bool expand_bias(Rewriter& rewriter, Node node) {
  const Type x = node.input(0).type();
  const AxisOrder order(node);
  Value bias = node.input(1);
  if (!x.has_rank() && !order.channels_last()) return false;
  if (!order.channels_last() && x.rank() > 2) {
    Sizes shape = Sizes::filled(x.rank() - 1, 1);
    shape[0] = bias.constant() ? bias.constant().count() : -1;
    bias = bias.constant() ? rewriter.constant(bias.dtype(), shape, bias.constant().data())
                           : rewriter.add("Reshape", {bias, rewriter.list(shape)});
  }
  const Value y = rewriter.add("Add", {node.input(0), bias});
  if (x.has_rank()) Rewriter::set_format(y, order.image_format(x.rank()));
  Rewriter::replace(node, y);
  return true;
}

void fold_affine(const PassRun& run) {
  run.apply({{"Mul", hoist_scale, "scale before Reshape"}});
  const bool for_file = run.options().flag("for_file");
  // A file would have to hold shared weights twice.
  const auto into = [for_file](std::string op, bool (*fold)(Rewriter&, Node)) {
    return Rule{std::move(op), [=](Rewriter& rewriter, Node layer) {
                  return (!for_file || layer.input(1).use_count() <= 1) && fold(rewriter, layer);
                }};
  };
  run.apply({into("Conv", fold_into_conv), into("ConvTranspose", fold_into_conv_transpose),
             into("Gemm", fold_into_gemm), into("MatMul", fold_into_matmul)});
  std::vector<Rule> expansions{{"BiasAdd", expand_bias}};
  if (!for_file) expansions.push_back({"BatchNormalization", expand_normalization});
  run.apply(expansions);
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "fold-affine",
       .summary = "Folds constant scales and shifts into the weights beside them",
       .run = graft::fold_affine,
       .options = {{"for_file", false}}}));
}
