// The ops that all spellings of quantised computation come down to.
#include "common/quantization.h"

#include "basic/rules.h"
#include "common/formats.h"
#include "common/matmul.h"
#include "network/network.h"

namespace graft::ops {
namespace {

using namespace basic;
using namespace network;

const Accepted bytes{is_byte, "int8 or uint8"};
const Accepted unquantized{[](DType dtype) { return is_float(dtype) || dtype == DType::i32; },
                           "a float or int32"};
const Accepted quantized{
    [](DType dtype) {
      return size_of(dtype) <= (is_integer(dtype) ? 2U : is_float(dtype) ? 1U : 0U);
    },
    "an integer of up to 16 bits or a float of up to 8"};
const Accepted quantized_or_sums{
    [](DType dtype) { return quantized.contains(dtype) || dtype == DType::i32; },
    "int32, an integer of up to 16 bits or a float of up to 8"};

bool may_be_single(const Type& type) { return !differ(type.count(), 1); }

DType dtype_attribute(const Inference& op, const char* name, DType fallback) {
  return op.integer(name) == 0 ? fallback : dtype_from_number(op.integer(name));
}

// One scale, one for each index of the axis, or one for each block along it.
void check_scales(const Inference& op) {
  const Type x = op.input(0);
  const Type scale = input_of(op, 1, unquantized);
  const int64_t block = op.integer("block_size");
  require(block >= 0, "attribute \"block_size\" is negative");
  if (op.has_input(2))
    require(!differ(op.input(2).count(), scale.count()), "the zero point is ", op.input(2),
            " and the scale is ", scale, "; they must have the same shape");
  if (may_be_single(scale) || !x.has_rank()) return;
  Shape shape = x.shape();
  const size_t axis = normalize_axis(op.integer("axis"), shape.size());
  if (block > 0) shape[axis] = ceil_div(shape[axis], block);
  expect_shape(op, 1, "scale", block > 0 ? shape : Shape{shape[axis]});
}

void infer_quantize(const Inference& op) {
  const Type x = input_of(op, 0, unquantized);
  check_scales(op);
  const DType dtype =
      dtype_attribute(op, "output_dtype", op.has_input(2) ? op.input(2).dtype() : DType::u8);
  require(quantized.contains(dtype), "nothing can be quantised to ", dtype);
  expect_dtype(op, 2, "zero_point", dtype);
  require(is_float(dtype_attribute(op, "precision", DType::f32)), "the precision is no float");
  op.set_output(0, x.with_dtype(dtype));
}

void infer_dequantize(const Inference& op) {
  const Type x = input_of(op, 0, quantized_or_sums);
  check_scales(op);
  expect_dtype(op, 2, "zero_point", x.dtype());
  const DType dtype = dtype_attribute(op, "output_dtype", op.input(1).dtype());
  require(dtype == DType::undefined || is_float(dtype), "nothing can be dequantised to ", dtype);
  op.set_output(0, x.with_dtype(dtype));
}

void infer_dynamic_quantize(const Inference& op) {
  expect_dtype(op, 0, "x", DType::f32);
  op.set_output(0, op.input(0).with_dtype(DType::u8));
  op.set_output(1, Type(DType::f32, {}));
  op.set_output(2, Type(DType::u8, {}));
}

// A zero point may vary along every axis of its factor but the one that is summed over.
void check_factor(const Inference& op, size_t input) {
  expect_bytes(op, input, std::nullopt);
  const Type factor = op.input(input);
  if (!op.has_input(input + 2) || may_be_single(op.input(input + 2)) || !factor.has_rank()) return;
  require(factor.rank() >= 2, "a vector has only one zero point");
  Shape shape = factor.shape();
  if (input == 0 && op.input(2).rank() == 1)
    return expect_shape(op, 2, "a_zero_point", {factor.dim(-2)});
  shape[shape.size() - 1 - input] = 1;
  expect_broadcasts_to(op, input + 2, "zero_point", factor.with_shape(shape));
}

void infer_integer_matmul(const Inference& op) {
  const Type a = op.input(0);
  const Type b = op.input(1);
  check_factor(op, 0);
  check_factor(op, 1);
  op.set_output(0, a.has_rank() && b.has_rank()
                       ? Type(DType::i32, matmul_shape(a.shape(), b.shape()))
                       : Type(DType::i32));
}

void infer_unpack_bits(const Inference& op) {
  expect_dtype(op, 0, "x", DType::u8);
  const int64_t bits = op.integer("bits");
  require(bits == 2 || bits == 4 || bits == 8, "attribute \"bits\" must be 2, 4 or 8");
  if (!op.input(0).has_rank()) return op.set_output(0, Type(DType::u8));
  Shape shape = op.input(0).shape();
  shape.back() = shape.back() * (8 / bits);
  op.set_output(0, Type(DType::u8, shape));
}

}  // namespace

void network::expect_bytes(const Inference& op, size_t input,
                           const std::optional<Shape>& zero_point) {
  expect_dtype(op, input + 2, "zero_point", input_of(op, input, bytes).dtype());
  if (zero_point && op.has_input(input + 2) && !may_be_single(op.input(input + 2)))
    expect_shape(op, input + 2, "zero_point", *zero_point);
}

void add_quantization_ops(std::vector<Op>& ops) {
  Attributes attributes{{"axis", 1}, {"block_size", 0}, {"output_dtype", 0}};
  ops.push_back({.name = "DequantizeLinear",
                 .inputs = {2, 3},
                 .attributes = attributes,
                 .infer = infer_dequantize,
                 .formats = share_format_with_first_input});
  ops.push_back({.name = "QuantizeLinear",
                 .inputs = {2, 3},
                 .attributes = attributes.set({"precision", 0}).set({"saturate", 1}),
                 .infer = infer_quantize,
                 .formats = share_format_with_first_input});
  ops.push_back({.name = "DynamicQuantizeLinear",
                 .outputs = {3},
                 .infer = infer_dynamic_quantize,
                 .formats = share_format_with_first_input});
  ops.push_back({.name = "MatMulInteger", .inputs = {2, 4}, .infer = infer_integer_matmul});
  ops.push_back(
      {.name = "graft.UnpackBits", .attributes = {{"bits", 4}}, .infer = infer_unpack_bits});
}

}  // namespace graft::ops
