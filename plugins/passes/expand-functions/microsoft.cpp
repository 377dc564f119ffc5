// ONNX Runtime's fused float ops, apart from attention. Graft's passes fuse the parts anew.
#include "common/matrix_order.h"
#include "expansions.h"

namespace graft::functions {
namespace {

Expr gelu(const Expr& x) { return op("Gelu", {x}); }
Expr fast_gelu(const Expr& x) { return op("Gelu", {x}, {{"approximate", "tanh"}}); }

Exprs bias_split_gelu(const Function& f) {
  const Exprs halves = split(f[0] + f[1], -1, 2);
  return {halves[0] * gelu(halves[1])};
}

Expr normalized(const Function& f, const char* name, const Terms& operands) {
  return op(name, operands, {{"epsilon", f.real("epsilon")}});
}

// The bias goes first, so that it stays beside the product that it belongs to.
Exprs skip_layer_normalization(const Function& f) {
  const Expr sum = plus(f[0], f[4]) + f[1];
  return {normalized(f, "LayerNormalization", {sum, f[2], f[3]}), {}, {}, sum};
}

Exprs skip_simplified_layer_normalization(const Function& f) {
  const Expr sum = plus(f[0], f[3]) + f[1];
  return {normalized(f, "RMSNormalization", {sum, f[2]}), {}, {}, sum};
}

Exprs embed_layer_normalization(const Function& f) {
  const Expr words = f[0];
  Expr sum = gather(f[2], words) + gather(f[3], f[8] ? f[8] : iota(dim(words, 1)));
  if (f[1]) sum = sum + gather(f[4], f[1]);
  const Expr lengths =
      f[7] ? op("ReduceSum", {cast(equal(f[7], 1), DType::i32), Sizes{1}}, {{"keepdims", 0}})
           : cast(filled(dim(words, 0), 0, words), DType::i32);
  return {normalized(f, "LayerNormalization", {sum, f[5], f[6]}), lengths, sum};
}

Expr group_norm(const Function& f, const Expr& x) {
  const bool is_last = f.flag("channels_last");
  Expr y =
      op("GroupNormalization",
         {is_last ? transpose(x, {0, 3, 1, 2}) : x, cast(f[1], x.dtype()), cast(f[2], x.dtype())},
         {{"epsilon", f.real("epsilon")}, {"num_groups", f.integer("groups")}});
  if (f.flag("activation")) y = op("Swish", {y});
  return is_last ? transpose(y, {0, 2, 3, 1}) : y;
}

Exprs skip_group_norm(const Function& f) {
  if (!f[3].type().has_rank()) return {};
  const Expr skip = f[3].type().has_rank(2) ? unsqueeze(f[3], {1, 2}) : f[3];
  const Expr sum = plus(f[0] + skip, f[4]);
  return {group_norm(f, sum), sum};
}

// False while the rank is unknown.
Expr oriented(const Expr& x, bool is_transposed, bool moves_batch) {
  if (!is_transposed && !moves_batch) return x;
  if (!x.type().has_rank()) return {};
  return transpose(x, matrix_order(x.type().rank(), is_transposed, moves_batch));
}

Exprs fused_matmul(const Function& f) {
  const Expr a = oriented(f[0], f.flag("transA"), f.flag("transBatchA"));
  const Expr b = oriented(f[1], f.flag("transB"), f.flag("transBatchB"));
  if (!a || !b) return {};
  return {matmul(a, b) * f.real("alpha")};
}

// The op that attribute "activation" names, with the first parameters that are given.
Expr activated(const Function& f, const Expr& x, std::span<const float> parameters) {
  static const std::map<std::string_view, std::vector<const char*>> activations{
      {"Elu", {"alpha"}},
      {"HardSigmoid", {"alpha", "beta"}},
      {"HardSwish", {}},
      {"LeakyRelu", {"alpha"}},
      {"Relu", {}},
      {"Selu", {"alpha", "gamma"}},
      {"Sigmoid", {}},
      {"Softplus", {}},
      {"Softsign", {}},
      {"Tanh", {}},
      {"ThresholdedRelu", {"alpha"}}};
  if (!f.has("activation")) return x;
  const std::string name(f.text("activation"));
  if (name == "Clip" && parameters.size() == 2) return op(name, {x, parameters[0], parameters[1]});
  const auto found = activations.find(name);
  require(found != activations.end(), "activation \"", name, "\" is not implemented");

  Attributes settings;
  for (size_t i = 0; i < found->second.size(); ++i) {
    const std::string own = cat("activation_", found->second[i]);
    if (f.has(own.c_str())) settings.set({found->second[i], f.real(own.c_str())});
    if (i < parameters.size()) settings.set({found->second[i], parameters[i]});
  }
  return op(name, {x}, settings);
}

Attributes without_activation(const Function& f) {
  Attributes attributes;
  for (const Attribute& attribute : f.node().attributes())
    if (!attribute.name().starts_with("activation")) attributes.set(attribute);
  return attributes;
}

Exprs fused_gemm(const Function& f) {
  return {activated(f, op("Gemm", {f[0], f[1], f[2]}, without_activation(f)), {})};
}

Exprs fused_conv(const Function& f) {
  const Expr sum = plus(op("Conv", {f[0], f[1], f[2]}, without_activation(f)), f[3]);
  return {activated(f, sum, f.reals("activation_params"))};
}

// The weights have their channels last too.
Exprs nhwc_conv(const Function& f) {
  return {op("Conv", {f[0], transpose(f[1], {0, 3, 1, 2}), f[2]},
             f.node().attributes().set({"data_format", "NHWC"}))};
}

}  // namespace

void add_microsoft_expansions(Expansions& table) {
  using F = const Function&;
  const auto add = [&](const char* name, Expansion expansion) {
    table[cat("com.microsoft.", name)] = expansion;
  };
  add("Gelu", [](F f) { return Exprs{gelu(f[0])}; });
  add("BiasGelu", [](F f) { return Exprs{gelu(f[0] + f[1])}; });
  add("FastGelu", [](F f) { return Exprs{fast_gelu(plus(f[0], f[1]))}; });
  add("GemmFastGelu", [](F f) { return Exprs{fast_gelu(plus(matmul(f[0], f[1]), f[2]))}; });
  add("QuickGelu", [](F f) { return Exprs{op("Swish", {f[0]}, {{"alpha", f.real("alpha")}})}; });
  add("BiasSplitGelu", bias_split_gelu);
  add("BiasAdd", [](F f) { return Exprs{f[0] + f[1] + f[2]}; });

  add("EmbedLayerNormalization", embed_layer_normalization);
  add("SkipLayerNormalization", skip_layer_normalization);
  add("SkipSimplifiedLayerNormalization", skip_simplified_layer_normalization);
  add("GroupNorm", [](F f) { return Exprs{group_norm(f, f[0])}; });
  add("SkipGroupNorm", skip_group_norm);
  table["SimplifiedLayerNormalization"] = [](F f) {
    return Exprs{op("RMSNormalization", {f[0], f[1]}, f.node().attributes())};
  };

  add("FusedConv", fused_conv);
  add("FusedGemm", fused_gemm);
  add("FusedMatMul", fused_matmul);
  add("NhwcConv", nhwc_conv);
}

}  // namespace graft::functions
