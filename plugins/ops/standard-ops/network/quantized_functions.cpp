// The quantised ops that expand-functions rewrites. The ops of their formulas check the operands.
#include "network/network.h"

namespace graft::ops {
namespace {

using Rule = std::function<void(const Inference&)>;

// The outputs have an input's element type, or float32 if it is omitted.
Rule typed_like(size_t input) {
  return [=](const Inference& op) {
    for (size_t i = 0; i < op.output_count(); ++i)
      op.set_output(i, Type(op.has_input(input) ? op.input(input).dtype() : DType::f32));
  };
}

void infer_same(const Inference& op) { op.set_output(0, op.input(0).without_contents()); }

void infer_narrow_matmul(const Inference& op) {
  require(op.integer("K") > 0 && op.integer("N") > 0 && op.integer("block_size") > 0,
          "K, N and block_size must be positive");
  const Type x = op.input(0);
  if (!x.has_rank()) return op.set_output(0, Type(x.dtype()));
  require(x.rank() > 0 && !differ(x.dim(-1), op.integer("K")), "its input has shape ", x.shape(),
          ", but K is ", op.integer("K"));
  Shape shape = x.shape();
  shape.back() = op.integer("N");
  op.set_output(0, {x.dtype(), shape});
}

}  // namespace

void add_quantized_function_ops(std::vector<Op>& ops) {
  const auto add = [&](const char* name, Arity inputs, Rule infer, Attributes attributes = {},
                       Arity outputs = {}) {
    ops.push_back({.name = cat("com.microsoft.", name),
                   .inputs = inputs,
                   .outputs = outputs,
                   .attributes = std::move(attributes),
                   .infer = std::move(infer)});
  };
  ops.push_back({.name = "QLinearMatMul", .inputs = {8}, .infer = typed_like(7)});
  ops.push_back({.name = "QLinearConv",
                 .inputs = {8, 9},
                 .attributes = network::window_attributes({{"group", 1}}),
                 .infer = typed_like(7)});

  add("QuantizeLinear", {2, 3},
      [](const Inference& op) {
        op.set_output(0, op.input(0).with_dtype(op.has_input(2) ? op.input(2).dtype() : DType::u8));
      },
      {{"axis", 1}});
  add("DequantizeLinear", {2, 3},
      [](const Inference& op) { op.set_output(0, op.input(0).with_dtype(op.input(1).dtype())); },
      {{"axis", 1}});
  add("QLinearAdd", {2, 8}, typed_like(0));
  add("QLinearMul", {2, 8}, typed_like(0));
  add("QLinearWhere", {9}, typed_like(1));
  add("QLinearSigmoid", {2, 5}, infer_same);
  add("QLinearLeakyRelu", {2, 5}, infer_same, {{"alpha", 0.01F}});
  add("QLinearSoftmax", {2, 5}, infer_same, {{"axis", -1}, {"opset"}});
  add("QLinearGlobalAveragePool", {5}, typed_like(0), {{"channels_last", 0}});
  add("QLinearAveragePool", {2, 5}, typed_like(0),
      network::window_attributes(
          {{"ceil_mode", 0}, {"channels_last", 0}, {"count_include_pad", 0}}));
  add("QLinearConcat", {5, Arity::any}, typed_like(1), {Attribute("axis")});
  add("QGemm", {6, 9}, typed_like(8), {{"alpha", 1.0F}, {"transA", 0}, {"transB", 0}});
  add("DynamicQuantizeMatMul", {3, 5}, typed_like(0));
  add("MatMulIntegerToFloat", {4, 7}, typed_like(2));
  add("QAttention", {5, 9}, typed_like(2),
      {{"do_rotary"},
       {"mask_filter_value"},
       {"num_heads"},
       {"past_present_share_buffer"},
       {"scale"},
       {"unidirectional"}},
      {1, 2});
  add("DynamicQuantizeLSTM", {3, 12}, typed_like(0),
      {{"activation_alpha"},
       {"activation_beta"},
       {"activations"},
       {"clip"},
       {"direction"},
       {"hidden_size"},
       {"input_forget"}},
      {1, 3});
  add("MatMulNBits", {3, 6}, infer_narrow_matmul,
      {{"K"}, {"N"}, {"accuracy_level", 0}, {"bits", 4}, {"block_size"}});
  add("GatherBlockQuantized", {3, 4}, typed_like(2),
      {{"bits", 4}, {"block_size", 128}, {"gather_axis", 0}, {"quantize_axis", 1}});
}

}  // namespace graft::ops
