// ONNX Runtime's float ops, as its optimiser and Hugging Face's exporters write them.
#include "common/attribute_source.h"
#include "common/matmul.h"
#include "common/matrix_order.h"
#include "functions/functions.h"

namespace graft::ops {
namespace {

using namespace functions;

void refuse_inputs(const Inference& op, size_t first, std::initializer_list<const char*> names) {
  for (const char* name : names)
    require(!op.has_input(first++), "input \"", name, "\" is not implemented");
}

// Declares attributes of which only the default is implemented.
Op with_fixed(Op definition, const Attributes& fixed) {
  for (const Attribute& attribute : fixed) definition.attributes.set(attribute);
  definition.infer = [fixed, infer = std::move(definition.infer)](const Inference& op) {
    for (const Attribute& attribute : fixed) {
      require(Attribute(*op.find(attribute.name().c_str())) == attribute, "attribute \"",
              attribute.name(), "\" is implemented only at its default");
    }
    infer(op);
  };
  return definition;
}

// A copy of one of ONNX's ops that takes more attributes.
Op extending(const std::vector<Op>& ops, std::string_view base, const char* name,
             const Attributes& more = {}) {
  Op definition = *std::ranges::find(ops, base, &Op::name);
  definition.name = name;
  definition.formats = nullptr;
  for (const Attribute& attribute : more) definition.attributes.set(attribute);
  return definition;
}

void expect_padding_mask(const Inference& op, size_t input) {
  if (!op.has_input(input)) return;
  const Type mask = input_of(op, input, indices);
  require(!mask.has_rank() || (mask.rank() >= 1 && mask.rank() <= 3), "a padding mask of ", mask,
          " is not implemented");
}

void infer_attention(const Inference& op) {
  refuse_inputs(op, 6, {"past_sequence_length"});
  expect_padding_mask(op, 3);
  const Type x = input_of(op, 0, floats);
  const int64_t heads = positive(op, "num_heads");
  const Ints widths = op.ints("qkv_hidden_sizes");
  require(widths.empty() || widths.size() == 3, "attribute \"qkv_hidden_sizes\" needs 3 sizes");
  const Dim width = widths.empty() ? floor_div(op.input(1).dim(1), 3) : widths[2];
  if (widths.empty()) expect_operand(op, 1, "weights", {x.dim(2), width * 3});
  const Dim tokens = x.dim(1) + (op.has_input(4) ? op.input(4).dim(3) : 0);
  op.set_output(0, x.with_shape({x.dim(0), x.dim(1), width}));
  op.set_output(1, x.with_shape({2, x.dim(0), heads, tokens, floor_div(width, heads)}));
}

void infer_multi_head_attention(const Inference& op) {
  refuse_inputs(op, 8, {"past_sequence_length", "cache_indirection"});
  require_both_or_neither(op, 6, "past_key and past_value");
  require(op.has_input(1) || !op.has_input(2), "input \"key\" is missing");
  expect_padding_mask(op, 4);
  const Type q = input_of(op, 0, floats);
  const int64_t heads = positive(op, "num_heads");
  // Unless the values come alone, the last input is [batch, tokens, heads, parts, depth].
  const Type packed = op.input(op.has_input(1) ? 1 : 0);
  const auto cached = [&](size_t input) {
    return after_past(op, input + 5,
                      op.has_input(2) ? by_head(op, input, "num_heads")
                                      : Shape{q.dim(0), heads, packed.dim(1), packed.dim(4)});
  };
  const Shape k = cached(1);
  const Shape v = cached(2);
  op.set_output(0, q.with_shape({q.dim(0), q.dim(1), v[3] * heads}));
  op.set_output(1, q.with_shape(k));
  op.set_output(2, q.with_shape(v));
  op.set_output(3, q.with_shape({q.dim(0), heads, q.dim(1), k[2]}));
}

void infer_group_query_attention(const Inference& op) {
  refuse_inputs(op, 12, {"k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"});
  require_both_or_neither(op, 1, "key and value");
  require_both_or_neither(op, 3, "past_key and past_value");
  require(op.integer("local_window_size") != 0, "attribute \"local_window_size\" must not be 0");
  const Type q = input_of(op, 0, floats);
  const Dim heads = positive(op, "num_heads");
  const Dim groups = positive(op, "kv_num_heads");
  const Dim depth = floor_div(q.dim(2), op.has_input(1) ? heads : heads + groups * 2);
  expect_operand(op, 1, "key", {q.dim(0), q.dim(1), groups * depth});
  expect_operand(op, 2, "value", {q.dim(0), q.dim(1), groups * depth});
  input_of(op, 5, indices);
  const auto total = scalar_input(op, 6, indices).elements();
  const Dim tokens =
      max(total ? total->at(0) : Dim::unknown(), op.has_input(3) ? op.input(3).dim(2) : 0);
  op.set_output(0, q.with_shape({q.dim(0), q.dim(1), heads * depth}));
  for (const size_t output : {1, 2})
    op.set_output(output, q.with_shape({q.dim(0), groups, tokens, depth}));
}

void infer_rotary_embedding(const Inference& op) {
  const bool knows_heads = op.integer("num_heads") != 0 || op.input(0).has_rank(4);
  require(knows_heads || op.integer("rotary_embedding_dim") == 0 || !op.input(0).has_rank(),
          "attribute \"rotary_embedding_dim\" needs \"num_heads\"");
  expect_angles(op, 2, knows_heads ? by_head(op, 0, "num_heads")[3] : Dim::unknown());
  infer_like_input(op);
}

void infer_embed_layer_normalization(const Inference& op) {
  const Type words = input_of(op, 0, indices);
  const Type table = input_of(op, 2, floats);
  expect_shape(op, 0, "input_ids", unknown_shape(2));
  require(op.has_input(1) == op.has_input(4), "segment_ids and their embedding must come together");
  const Type y = table.with_shape({words.dim(0), words.dim(1), table.dim(1)});
  op.set_output(0, y);
  op.set_output(1, {DType::i32, {words.dim(0)}});
  op.set_output(2, y);
}

// Outputs 1 and 2 are statistics that only training reads.
void infer_skip_normalization(const Inference& op) {
  expect_broadcasts_to(op, 1, "skip", op.input(0));
  infer_like_input(op);
  op.set_output(1, Type(DType::f32));
  op.set_output(2, Type(DType::f32));
  op.set_output(3, op.input(0).without_contents());
}

void infer_group_norm(const Inference& op) {
  require(op.integer("activation") == 0 || op.integer("activation") == 1,
          "attribute \"activation\" must be 0 or 1");
  infer_like_input(op);
  op.set_output(1, op.input(0).without_contents());
}

void infer_bias_split_gelu(const Inference& op) {
  const Type x = input_of(op, 0, floats);
  const Dim half = floor_div(x.dim(2), 2);
  expect_shape(op, 0, "X", {x.dim(0), x.dim(1), half * 2});
  op.set_output(0, x.with_shape({x.dim(0), x.dim(1), half}));
}

// Serves GemmFastGelu too, which transposes nothing.
void infer_fused_matmul(const Inference& op) {
  const Type a = input_of(op, 0, floats);
  if (!a.has_rank() || !op.input(1).has_rank()) return op.set_output(0, Type(a.dtype()));
  const auto oriented = [&](size_t input, const char* transposes, const char* moves_batch) {
    const AttributeSource settings(op);
    const Shape shape = op.input(input).shape();
    return permute(shape, matrix_order(shape.size(), settings.is_set(transposes),
                                       settings.is_set(moves_batch)));
  };
  op.set_output(0, a.with_shape(matmul_shape(oriented(0, "transA", "transBatchA"),
                                             oriented(1, "transB", "transBatchB"))));
}

void infer_nhwc_conv(const Inference& op) {
  const Type x = input_of(op, 0, floats);
  expect_shape(op, 0, "X", unknown_shape(4));
  op.set_output(0, x.with_shape({x.dim(0), Dim::unknown(), Dim::unknown(), op.input(1).dim(0)}));
}

void add_attention_ops(std::vector<Op>& ops) {
  Attributes common{
      {"mask_filter_value", -10000.0F}, {"num_heads"}, {"scale", 0.0F}, {"unidirectional", 0}};
  ops.push_back({.name = "com.microsoft.MultiHeadAttention",
                 .inputs = {1, 10},
                 .outputs = {1, 4},
                 .attributes = common,
                 .infer = infer_multi_head_attention});
  ops.push_back(
      with_fixed({.name = "com.microsoft.Attention",
                  .inputs = {2, 7},
                  .outputs = {1, 2},
                  .attributes = common.set("qkv_hidden_sizes").set("rotary_embedding_dim"),
                  .infer = infer_attention},
                 {{"do_rotary", 0}, {"past_present_share_buffer", 0}}));
  ops.push_back(with_fixed({.name = "com.microsoft.GroupQueryAttention",
                            .inputs = {1, 17},
                            .outputs = {1, 3},
                            .attributes = {{"do_rotary", 0},
                                           {"kv_num_heads"},
                                           {"local_window_size", -1},
                                           {"num_heads"},
                                           {"qk_norm_epsilon"},
                                           {"rotary_interleaved", 0},
                                           {"scale", 0.0F},
                                           {"smooth_softmax", -1},
                                           {"softcap", 0.0F}},
                            .infer = infer_group_query_attention},
                           {{"causal", 1},
                            {"k_quant_type", "NONE"},
                            {"qk_output", 0},
                            {"sliding_window_cache", 0},
                            {"v_quant_type", "NONE"}}));
  ops.push_back(
      with_fixed({.name = "com.microsoft.RotaryEmbedding",
                  .inputs = {4},
                  .attributes = {{"interleaved", 0}, {"num_heads", 0}, {"rotary_embedding_dim", 0}},
                  .infer = infer_rotary_embedding},
                 {{"is_packed_batching", 0}, {"scale", 1.0F}}));
  ops.push_back(with_fixed(extending(ops, "LinearAttention", "com.microsoft.LinearAttention"),
                           {{"state_window", 0}}));
  ops.push_back(
      with_fixed(extending(ops, "CausalConvWithState", "com.microsoft.CausalConvWithState"),
                 {{"channels_last", 0}, {"dilation", 1}, {"ndim", 1}, {"state_window", 0}}));
}

}  // namespace

void add_microsoft_ops(std::vector<Op>& ops) {
  add_attention_ops(ops);
  const auto add = [&](const char* name, Arity inputs, size_t outputs, Attributes attributes,
                       void (*infer)(const Inference&)) {
    ops.push_back({.name = cat("com.microsoft.", name),
                   .inputs = inputs,
                   .outputs = {1, outputs},
                   .attributes = std::move(attributes),
                   .infer = infer});
  };
  add("Gelu", {1}, 1, {}, infer_like_input);
  add("BiasGelu", {2}, 1, {}, infer_like_input);
  add("FastGelu", {1, 2}, 1, {}, infer_like_input);
  add("GemmFastGelu", {2, 3}, 1, {}, infer_fused_matmul);
  add("QuickGelu", {1}, 1, {{"alpha", 1.702F}}, infer_like_input);
  add("BiasSplitGelu", {2}, 1, {}, infer_bias_split_gelu);
  add("BiasAdd", {3}, 1, {}, infer_like_input);

  const Attribute epsilon{"epsilon", 1e-12F};
  add("EmbedLayerNormalization", {1, 9}, 3, {epsilon, {"mask_index_type"}},
      infer_embed_layer_normalization);
  add("SkipLayerNormalization", {3, 5}, 4, {epsilon}, infer_skip_normalization);
  add("SkipSimplifiedLayerNormalization", {3, 4}, 4, {epsilon}, infer_skip_normalization);
  const Attributes grouped{{"activation"}, {"channels_last", 1}, {"epsilon", 1e-5F}, {"groups"}};
  add("GroupNorm", {3}, 1, grouped, infer_group_norm);
  add("SkipGroupNorm", {4, 5}, 2, grouped, infer_group_norm);
  ops.back() = with_fixed(ops.back(), {{"channels_last", 1}});
  ops.push_back(extending(ops, "RMSNormalization", "SimplifiedLayerNormalization"));
  ops.back().outputs = {1, 2};

  add("FusedMatMul", {2}, 1,
      {{"alpha", 1.0F}, {"transA", 0}, {"transB", 0}, {"transBatchA", 0}, {"transBatchB", 0}},
      infer_fused_matmul);
  ops.push_back(
      extending(ops, "Gemm", "com.microsoft.FusedGemm",
                {"activation", "activation_alpha", "activation_beta", "activation_gamma"}));
  ops.push_back(
      extending(ops, "Conv", "com.microsoft.FusedConv", {{"activation"}, {"activation_params"}}));
  ops.back().inputs = {2, 4};
  ops.push_back(extending(ops, "Conv", "com.microsoft.NhwcConv"));
  ops.back().infer = infer_nhwc_conv;
}

}  // namespace graft::ops
