// ONNX's functions and optimisers.
#include "common/axes.h"
#include "control/control.h"
#include "functions/functions.h"

namespace graft::ops {
namespace functions {

void infer_like_input(const Inference& op) {
  op.set_output(0, input_of(op, 0, floats).without_contents());
}

int64_t positive(const Inference& op, const char* attribute) {
  require(op.integer(attribute) > 0, "attribute \"", attribute, "\" must be at least 1");
  return op.integer(attribute);
}

void require_both_or_neither(const Inference& op, size_t first, const char* names) {
  require(op.has_input(first) == op.has_input(first + 1), "inputs ", names, " must come together");
}

Shape by_head(const Inference& op, size_t input, const char* heads) {
  const Type x = input_of(op, input, floats);
  if (!x.has_rank() || x.has_rank(4)) return shape_or_unknown(x, 4);
  require(x.has_rank(3), "input ", input, " is ", x, "; it must have rank 3 or 4");
  const int64_t count = positive(op, heads);
  require(!x.dim(2).is_static() || x.dim(2).value() % count == 0, "a width of ", x.dim(2),
          " does not split into ", count, " heads");
  return {x.dim(0), count, x.dim(1), floor_div(x.dim(2), count)};
}

Shape after_past(const Inference& op, size_t past, Shape heads) {
  if (op.has_input(past)) heads[2] = heads[2] + op.input(past).dim(2);
  return heads;
}

void expect_angles(const Inference& op, size_t first, Dim depth) {
  const int64_t given = op.integer("rotary_embedding_dim");
  const Dim turned = given != 0 ? Dim(given) : depth;
  for (const size_t input : {first, first + 1}) {
    require(!differ(op.input(input).dim(-1) * 2, turned), "input ", input, " is ", op.input(input),
            "; it must have an angle for each pair of ", turned, " elements");
  }
}

}  // namespace functions

namespace {

using namespace functions;

void infer_attention(const Inference& op) {
  const int64_t mode = op.integer("qk_matmul_output_mode");
  require(mode >= 0 && mode <= 3, "attribute \"qk_matmul_output_mode\" must be from 0 to 3");
  for (const char* window : {"left_window_size", "right_window_size"})
    require(op.integer(window) >= -1, "attribute \"", window, "\" must be at least -1");
  require_both_or_neither(op, 4, "past_key and past_value");
  const Type x = op.input(0);
  const Shape q = by_head(op, 0, "q_num_heads");
  const Shape k = after_past(op, 4, by_head(op, 1, "kv_num_heads"));
  const Shape v = after_past(op, 5, by_head(op, 2, "kv_num_heads"));
  const Shape y = x.has_rank(3) ? Shape{q[0], q[2], q[1] * v[3]} : Shape{q[0], q[1], q[2], v[3]};
  op.set_output(0, x.has_rank() ? x.with_shape(y) : Type(x.dtype()));
  op.set_output(1, x.with_shape(k));
  op.set_output(2, op.input(2).with_shape(v));
  op.set_output(3, x.with_shape({q[0], q[1], q[2], k[2]}));
}

// Each subgraph maps the scores, and takes the operands after q, k and v as they are.
void infer_flex_attention(const Inference& op) {
  const Type q = input_of(op, 0, floats);
  DType precision = q.dtype() == DType::f64 ? DType::f64 : DType::f32;
  if (op.has("softmax_precision")) precision = dtype_from_number(op.integer("softmax_precision"));
  const Shape scores{q.dim(0), q.dim(1), q.dim(2), op.input(1).dim(2)};
  std::vector<Type> arguments = operand_types(op, 2);
  arguments[0] = Type(precision, scores);
  for (const size_t subgraph : {0, 1}) {
    const Type result = infer_call(op, subgraph, arguments, 1)[0];
    require(result.dtype() == precision && !differ(shape_or_unknown(result, 4), scores),
            "a modifier turns ", arguments[0], " into ", result);
  }
  op.set_output(0, q.with_shape({q.dim(0), q.dim(1), q.dim(2), op.input(2).dim(3)}));
}

void infer_rotary_embedding(const Inference& op) {
  expect_angles(op, 1, by_head(op, 0, "num_heads")[3]);
  infer_like_input(op);
}

void infer_linear_attention(const Inference& op) {
  require_choice(op, "update_rule", {"linear", "gated", "delta", "gated_delta"});
  const std::string_view rule = op.text("update_rule");
  require(
      op.has_input(4) == rule.starts_with("gated") && op.has_input(5) == rule.ends_with("delta"),
      "the inputs decay and beta do not suit update_rule \"", rule, '"');
  const int64_t heads = positive(op, "q_num_heads");
  const int64_t groups = positive(op, "kv_num_heads");
  require(heads % groups == 0, heads, " heads do not split into ", groups, " groups");
  const bool has_own_heads = op.integer("v_num_heads") != 0;
  const char* value_heads = has_own_heads ? "v_num_heads" : "kv_num_heads";
  const int64_t states = positive(op, value_heads);
  require(!has_own_heads || (heads == groups && states % groups == 0),
          "v_num_heads must be a multiple of kv_num_heads, and that equal to q_num_heads");
  const Type x = op.input(0);
  expect_shape(op, 0, "query", unknown_shape(3));
  const Dim value_depth = by_head(op, 2, value_heads)[3];
  const Shape state{x.dim(0), states, by_head(op, 1, "kv_num_heads")[3], value_depth};
  expect_shape(op, 3, "past_state", state);
  const Type kept = op.input(op.has_input(3) ? 3 : 0);
  op.set_output(0, x.with_shape({x.dim(0), x.dim(1), value_depth * std::max(heads, states)}));
  op.set_output(1, kept.with_shape(state));
  op.set_output(2, kept.with_shape({x.dim(0), x.dim(1), states, state[2], value_depth}));
}

void infer_causal_conv(const Inference& op) {
  require_choice(op, "activation", {"none", "silu", "swish"});
  const Type x = op.input(0);
  const Shape state{x.dim(0), x.dim(1), (op.input(1).dim(2) - 1) * positive(op, "dilation")};
  expect_operand(op, 1, "weight", {x.dim(1), 1, Dim::unknown()});
  expect_operand(op, 3, "past_state", state);
  infer_like_input(op);
  op.set_output(1, x.with_shape(state));
}

void infer_gated_unit(const Inference& op) {
  if (op.has("approximate")) require_choice(op, "approximate", {"none", "tanh"});
  if (op.input(0).has_rank()) expect_operand(op, 1, "B", op.input(0).shape());
  infer_like_input(op);
}

void infer_grouped_matmul(const Inference& op) {
  const Dim any = Dim::unknown();
  const Type x = input_of(op, 0, floats);
  const Type weights = op.input(1);
  const bool transposes = op.flag("transB");
  expect_shape(op, 0, "input", {any, any});
  expect_operand(op, 1, "weights",
                 transposes ? Shape{any, any, x.dim(1)} : Shape{any, x.dim(1), any});
  expect_shape(op, 2, "group_indices", {x.dim(0), any});
  const Dim width = weights.dim(transposes ? 1 : 2);
  expect_operand(op, 3, "bias", {weights.dim(0), width});
  op.set_output(0, x.with_shape({x.dim(0), input_of(op, 2, indices).dim(1), width}));
}

void infer_affine_grid(const Inference& op) {
  const Type theta = input_of(op, 0, floats);
  auto size = listed_shape(op, 1);
  if (!size && theta.dim(1).is(2)) size = unknown_shape(4);
  if (!size && theta.dim(1).is(3)) size = unknown_shape(5);
  if (!size) return op.set_output(0, Type(theta.dtype()));
  const int64_t axes = std::ssize(*size) - 2;
  require(axes == 2 || axes == 3, "input \"size\" must have 4 or 5 elements");
  expect_shape(op, 0, "theta", {(*size)[0], axes, axes + 1});
  Shape shape = size->slice(1);
  shape[0] = theta.dim(0);
  shape.push_back(axes);
  op.set_output(0, theta.with_shape(shape));
}

void infer_bernoulli(const Inference& op) {
  const Type p = input_of(op, 0, floats);
  op.set_output(0,
                p.with_dtype(op.has("dtype") ? dtype_from_number(op.integer("dtype")) : p.dtype()));
}

void infer_center_crop_pad(const Inference& op) {
  const Type x = input_of(op, 0, tensors);
  const auto sizes = listed_shape(op, 1);
  if (!x.has_rank() || !sizes) return op.set_output(0, with_unknown_dims(x));
  const Sizes axes = normalize_axes(op.ints("axes"), x.rank());
  require(sizes->size() == (axes.empty() ? x.rank() : axes.size()),
          "input \"shape\" must have one size for each axis");
  Shape shape = axes.empty() ? *sizes : x.shape();
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = (*sizes)[i];
  op.set_output(0, x.with_shape(shape));
}

void infer_window(const Inference& op) {
  const auto size = scalar_input(op, 0, indices).elements();
  op.set_output(0, Type(dtype_from_number(op.integer("output_datatype")),
                        {size ? size->at(0) : Dim::unknown()}));
}

void infer_loss(const Inference& op) {
  require_choice(op, "reduction", {"none", "sum", "mean"});
  const Type x = input_of(op, 0, floats);
  const Type labels = input_of(op, 1, indices);
  expect_operand(op, 2, "weight", {x.dim(1)});
  if (x.has_rank()) {
    Shape shape = x.shape();
    shape.erase(1);
    expect_shape(op, 1, "target", shape);
  }
  op.set_output(0,
                op.text("reduction") == "none" ? labels.with_dtype(x.dtype()) : x.with_shape({}));
  op.set_output(1, x.without_contents());
}

// Each tensor comes with its gradient and `states` more, and all but the gradient are updated.
Op optimizer(const char* name, size_t states, Attributes attributes) {
  const auto infer = [states](const Inference& op) {
    if (op.has("mode")) require_choice(op, "mode", {"standard", "nesterov"});
    const size_t count = (op.input_count() - 2) / (states + 2);
    require(
        op.input_count() == 2 + count * (states + 2) && op.output_count() <= count * (states + 1),
        "each tensor needs ", states + 2, " inputs and ", states + 1, " outputs");
    for (size_t i = 0; i < op.output_count(); ++i)
      op.set_output(i, input_of(op, 2 + i % count, floats).without_contents());
  };
  return {.name = cat("ai.onnx.preview.training.", name),
          .inputs = {states + 4, Arity::any},
          .outputs = {1, Arity::any},
          .attributes = attributes.set({"norm_coefficient", 0.0F}),
          .infer = infer};
}

void add_language_model_ops(std::vector<Op>& ops) {
  ops.push_back({.name = "Attention",
                 .inputs = {3, 7},
                 .outputs = {1, 4},
                 .attributes = {{"is_causal", 0},
                                {"kv_num_heads"},
                                {"left_window_size", -1},
                                {"q_num_heads"},
                                {"qk_matmul_output_mode", 0},
                                {"right_window_size", -1},
                                {"scale"},
                                {"softcap", 0.0F},
                                {"softmax_precision"}},
                 .infer = infer_attention});
  ops.push_back({.name = "ai.onnx.preview.FlexAttention",
                 .inputs = {3, Arity::any},
                 .attributes = {"scale", "softmax_precision"},
                 .traits = 0,
                 .subgraphs = 2,
                 .infer = infer_flex_attention});
  ops.push_back({.name = "RotaryEmbedding",
                 .inputs = {3, 4},
                 .attributes = {{"interleaved", 0}, {"num_heads"}, {"rotary_embedding_dim", 0}},
                 .infer = infer_rotary_embedding});
  ops.push_back({.name = "LinearAttention",
                 .inputs = {3, 6},
                 .outputs = {1, 3},
                 .attributes = {{"chunk_size", 64},
                                {"kv_num_heads"},
                                {"q_num_heads"},
                                {"scale", 0.0F},
                                {"update_rule", "gated_delta"},
                                {"v_num_heads", 0}},
                 .infer = infer_linear_attention});
  ops.push_back({.name = "CausalConvWithState",
                 .inputs = {2, 4},
                 .outputs = {1, 2},
                 .attributes = {{"activation", "none"}, {"dilation", 1}},
                 .infer = infer_causal_conv});
  ops.push_back({.name = "GeGLU",
                 .inputs = {2},
                 .attributes = {{"approximate", "none"}},
                 .infer = infer_gated_unit});
  ops.push_back({.name = "SwiGLU",
                 .inputs = {2},
                 .attributes = {{"alpha", 1.0F}},
                 .infer = infer_gated_unit});
  ops.push_back({.name = "GroupedMatMul",
                 .inputs = {3, 4},
                 .attributes = {{"transB", 0}},
                 .infer = infer_grouped_matmul});
}

}  // namespace

void add_function_ops(std::vector<Op>& ops) {
  add_language_model_ops(ops);
  ops.push_back({.name = "AffineGrid",
                 .inputs = {2},
                 .attributes = {{"align_corners", 0}},
                 .traits = pure_and_grows,
                 .infer = infer_affine_grid});
  ops.push_back({.name = "Bernoulli",
                 .attributes = {{"dtype"}, {"seed"}},
                 .traits = 0,
                 .infer = infer_bernoulli});
  ops.push_back({.name = "CenterCropPad",
                 .inputs = {2},
                 .attributes = {{"axes"}},
                 .traits = pure_and_grows,
                 .infer = infer_center_crop_pad});
  ops.push_back({.name = "MeanVarianceNormalization",
                 .attributes = {{"axes", Sizes{0, 2, 3}}, {"epsilon", 1e-9F}},
                 .infer = infer_like_input});
  for (const char* name : {"BlackmanWindow", "HannWindow", "HammingWindow"}) {
    ops.push_back({.name = name,
                   .attributes = {{"output_datatype", DType::f32}, {"periodic", 1}},
                   .traits = pure_and_grows,
                   .infer = infer_window});
  }
  ops.back().attributes.set({"alpha", 0.54F}).set({"beta", 0.46F});

  const Attributes loss{{"ignore_index"}, {"reduction", "mean"}};
  ops.push_back({.name = "NegativeLogLikelihoodLoss",
                 .inputs = {2, 3},
                 .attributes = loss,
                 .infer = infer_loss});
  ops.push_back({.name = "SoftmaxCrossEntropyLoss",
                 .inputs = {2, 3},
                 .outputs = {1, 2},
                 .attributes = loss,
                 .infer = infer_loss});
  ops.push_back(optimizer("Adagrad", 1, {{"decay_factor", 0.0F}, {"epsilon", 1e-6F}}));
  ops.push_back(optimizer("Momentum", 1, {{"alpha"}, {"beta"}, {"mode"}}));
  ops.push_back(optimizer(
      "Adam", 2,
      {{"alpha", 0.9F}, {"beta", 0.999F}, {"epsilon", 1e-6F}, {"norm_coefficient_post", 0.0F}}));
}

}  // namespace graft::ops
