// With Q for QuantizeLinear and DQ for DequantizeLinear, and the same for MatMul and Gemm:
// Conv(DQ(x, xs, xz), DQ(w, ws, wz), b)  =>  Cast(ConvInteger(x, w, xz, wz)) * (xs * ws) + b
#include "common/axes.h"
#include "common/axis_order.h"
#include "common/patterns.h"
#include "common/quantization.h"

namespace graft {
namespace {

// No int32 overflows with up to this many products of two differences of bytes.
constexpr int64_t longest_sum = std::numeric_limits<int32_t>::max() / (255 * 255);

// Whether constant-fold would make a constant of it. This pass runs first, or that one would have
// dequantised the weights.
bool is_foldable(Value value, int depth = 6) {
  if (!value || value.constant()) return true;
  const Node node = value.producer();
  return node && depth > 0 && node.fault().empty() && node.has_trait(GRAFT_TRAIT_PURE) &&
         !node.has_trait(GRAFT_TRAIT_MAKES_DEAD | GRAFT_TRAIT_ACCEPTS_DEAD) &&
         node.subgraphs().empty() && node.input_count() <= 5 && node.control_inputs().empty() &&
         std::ranges::all_of(node.inputs(), [=](Value v) { return is_foldable(v, depth - 1); });
}

// False unless the value is float32 and comes from bytes with one scale, or one list of them.
Node dequantizer_of(Value value) {
  const Node node = value.producer("DequantizeLinear");
  const bool fits = node && is_byte(node.input(0).dtype()) && value.dtype() == DType::f32 &&
                    node.input(1).dtype() == DType::f32 && node.integer("block_size") == 0;
  return fits ? node : Node();
}

bool has_one_scale(Node dequantizer) { return dequantizer.input(1).type().count().is(1); }

Value reshaped(const Builder& builder, Value value, const Sizes& shape) {
  return value ? builder.add("Reshape", {value, builder.list(shape)}) : value;
}

// The factors of a product whose scales can be taken out of its sums.
struct Factors {
  // `output_axis` is the axis of the weights that is not summed over.
  static std::optional<Factors> of(Value left, Value right, size_t output_axis) {
    const Node x = dequantizer_of(left);
    const Node w = dequantizer_of(right);
    if (!x || !w || !has_one_scale(x) || is_foldable(left) || !is_foldable(right) ||
        !right.type().is_static())
      return std::nullopt;
    Sizes summed = sizes_of(right.type().shape());
    if (!has_one_scale(w) && normalize_axis(w.integer("axis"), summed.size()) != output_axis)
      return std::nullopt;
    summed.erase(output_axis);
    return product(summed) <= longest_sum ? std::optional(Factors{x, w}) : std::nullopt;
  }

  // `per_output` shapes a list so that it broadcasts along the output's channels.
  Value multiply(const Builder& builder, const char* op, Value weights, const Sizes& per_output,
                 Attributes attributes = {}) const {
    const Value sums = builder.add(op,
                                   {x.input(0), weights, reshaped(builder, x.input(2), {}),
                                    reshaped(builder, w.input(2), {-1})},
                                   std::move(attributes));
    const Value scale = builder.add(
        "Mul", {reshaped(builder, x.input(1), {}), reshaped(builder, w.input(1), per_output)});
    return builder.add("Mul", {builder.add("Cast", {sums}, {{"to", DType::f32}}), scale});
  }

  Node x, w;
};

bool find_convolution(Rewriter& rewriter, Node conv) {
  const Type filter = conv.input(1).type();
  const AxisOrder order(conv);
  if ((!filter.has_rank(3) && !filter.has_rank(4)) || order.channels_last() || order.taps_first())
    return false;
  const auto factors = Factors::of(conv.input(0), conv.input(1), 0);
  if (!factors) return false;
  Sizes per_output = Sizes::filled(filter.rank() - 1, 1);
  per_output[0] = -1;
  Value y = factors->multiply(rewriter, "ConvInteger", factors->w.input(0), per_output,
                              conv.attributes().erase("data_format").erase("filter_format"));
  if (conv.input(2)) y = rewriter.add("Add", {y, reshaped(rewriter, conv.input(2), per_output)});
  Rewriter::replace(conv, y);
  return true;
}

bool find_matrix_product(Rewriter& rewriter, Node node) {
  const bool is_gemm = node.is("Gemm");
  Value right = node.input(1);
  if (!right.type().has_rank(2) || (is_gemm && node.flag("transA"))) return false;
  bool transposes = is_gemm && node.flag("transB");
  if (const Node transpose = right.producer("Transpose")) {
    transposes ^= transpose_permutation(transpose.ints("perm"), 2)[0] == 1;
    right = transpose.input(0);
  }
  const auto factors = Factors::of(node.input(0), right, transposes ? 0 : 1);
  if (!factors) return false;
  Value weights = factors->w.input(0);
  if (transposes) weights = rewriter.add("Transpose", {weights});
  Value y = factors->multiply(rewriter, "MatMulInteger", weights, {-1});
  const auto times = [&](Value value, const char* attribute) {
    const float factor = node.real(attribute);
    return factor == 1 ? value : rewriter.add("Mul", {value, rewriter.scalar(factor)});
  };
  if (is_gemm) y = times(y, "alpha");
  if (node.input(2) && node.real("beta") != 0)
    y = rewriter.add("Add", {y, times(node.input(2), "beta")});
  Rewriter::replace(node, y);
  return true;
}

// False unless the zero point is one constant int8.
Value as_unsigned(const Builder& builder, Value zero_point) {
  const Tensor tensor = zero_point.constant();
  if (!tensor || tensor.dtype() != DType::i8 || tensor.count() != 1) return {};
  return builder.scalar(static_cast<uint8_t>(*tensor.data<int8_t>() + 128));
}

// DQ(Q(x, s, z: int8), t, u)  =>  DQ(Q(x, s, z + 128: uint8), t, u + 128)
// Processors multiply unsigned activations by signed weights.
bool unsign_activations(Rewriter& rewriter, Node dequantizer) {
  const Node quantizer = dequantizer.input(0).producer("QuantizeLinear");
  if (!quantizer || is_foldable(quantizer.output())) return false;
  const Value before = as_unsigned(rewriter, quantizer.input(2));
  const Value after = as_unsigned(rewriter, dequantizer.input(2));
  if (!before || !after) return false;
  const Value bytes =
      rewriter.add("QuantizeLinear", {quantizer.input(0), quantizer.input(1), before},
                   quantizer.attributes().erase("output_dtype"));
  Rewriter::replace(dequantizer,
                    rewriter.add("DequantizeLinear", {bytes, dequantizer.input(1), after},
                                 dequantizer.attributes()));
  return true;
}

// MaxPool(x: bytes)  =>  Q(MaxPool(DQ(x, 1)), 1), which has vector kernels.
bool pool_as_floats(Rewriter& rewriter, Node pool) {
  const DType dtype = pool.input(0).dtype();
  if (!is_byte(dtype) || pool.output_count() != 1) return false;
  const Value one = rewriter.scalar(1.0F);
  const Value zero = dtype == DType::u8 ? rewriter.scalar<uint8_t>(0) : rewriter.scalar<int8_t>(0);
  const Value x = rewriter.add("DequantizeLinear", {pool.input(0), one, zero});
  const Value y = rewriter.add("MaxPool", {x}, pool.attributes());
  Rewriter::replace(pool, rewriter.add("QuantizeLinear", {y, one, zero}));
  return true;
}

// Weights that no integer product takes become floats once. They may grow by more than
// constant-fold allows, but only by a fixed factor.
bool widen_weights(const PassRun& run, Node node) {
  if (node.output().use_count() == 0 ||
      !std::ranges::all_of(node.inputs(), [](Value input) { return !input || input.constant(); }))
    return false;
  Rewriter::replace(node, run.evaluate(node, "generic"));
  return true;
}

void find_integer_products(const PassRun& run) {
  const auto is_quantized = [](Graph graph) {
    return std::ranges::any_of(graph.nodes(),
                               [](Node node) { return node.is("DequantizeLinear"); });
  };
  if (std::ranges::none_of(run.graph().with_subgraphs(), is_quantized)) return;
  run.apply({{"MaxPool", pool_as_floats}, {"DequantizeLinear", unsign_activations}});
  run.apply(
      {{"Conv", find_convolution}, {"MatMul", find_matrix_product}, {"Gemm", find_matrix_product}});
  const auto widen = [&run](Rewriter&, Node node) { return widen_weights(run, node); };
  run.apply({{"graft.UnpackBits", widen}, {"DequantizeLinear", widen}});
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "find-integer-products",
       .summary = "Multiplies quantised operands as integers, and scales the sums",
       .run = graft::find_integer_products}));
}
