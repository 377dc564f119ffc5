// Ops on numbers that are packed more tightly than any element type.
#include "common/block_formats.h"
#include "common/digit_groups.h"
#include "special/special.h"

namespace graft::ops {
namespace {

using namespace basic;
using namespace network;

Dim divide_up(Dim size, int64_t divisor) { return floor_div(size + (divisor - 1), divisor); }

Dim words_for(Dim codes, const DigitGroups& groups, DType storage) {
  require(storage == DType::u8 || storage == DType::u32, "the packed words are ", storage,
          "; they must be uint8 or uint32");
  const auto word_bits = static_cast<int64_t>(8 * size_of(storage));
  return divide_up(divide_up(codes, groups.size) * groups.bits, word_bits);
}

// Input 0, with another element type and another length along its axis.
Type resized(const Inference& op, DType dtype, Dim length) {
  if (!op.input(0).has_rank()) return Type(dtype);
  Shape shape = op.input(0).shape();
  shape[normalize_axis(op.integer("axis"), shape.size())] = length;
  return {dtype, shape};
}

void infer_pack(const Inference& op) {
  expect_dtype(op, 0, "X", DType::u8);
  const DType storage = dtype_from_number(op.integer("output_type"));
  const Dim words = words_for(op.input(0).dim(op.integer("axis")), DigitGroups(op), storage);
  op.set_output(0, resized(op, storage, words));
}

void infer_unpack(const Inference& op) {
  const Type packed = input_of(op, 0, unsigned_integers);
  const auto listed = scalar_input(op, 1, indices).elements();
  const Dim count = listed ? listed->at(0) : Dim::unknown();
  require(count.range().second >= 0, "the count, ", count, ", is negative");
  if (packed.dtype() != DType::undefined) {
    const Dim needed = words_for(count, DigitGroups(op), packed.dtype());
    const Dim given = packed.dim(op.integer("axis"));
    require(!differ(needed, given), count, " codes take ", needed, " words, not ", given);
  }
  op.set_output(0, resized(op, DType::u8, count));
}

void infer_dequantize_packed(const Inference& op) {
  const BlockFormat& format = block_format(op.text("format"));
  const Ints sizes = op.ints("shape");
  require(!sizes.empty() && std::ranges::min(sizes) >= 0 && sizes.back() % format.elements == 0,
          "attribute \"shape\" must have rows of whole blocks of ", format.elements, " elements");
  const Type y(dtype_from_number(op.integer("output_dtype")), Shape(sizes.begin(), sizes.end()));
  require(is_float(y.dtype()), "attribute \"output_dtype\" is ", y.dtype(), "; it must be a float");
  expect_dtype(op, 0, "x", DType::u8);
  expect_shape(op, 0, "x", {floor_div(y.count(), format.elements) * format.bytes});
  op.set_output(0, y);
}

}  // namespace

void add_packing_ops(std::vector<Op>& ops) {
  Attributes attributes{{"axis", -1}, {"bits"}, {"group_size"}, {"radix"}};
  ops.push_back({.name = "Unpack",
                 .inputs = {2},
                 .attributes = attributes,
                 .value_inputs = {1},
                 .infer = infer_unpack});
  ops.push_back({.name = "Pack",
                 .attributes = attributes.set({"output_type", DType::u8}),
                 .infer = infer_pack});
  ops.push_back({.name = "DequantizePacked",
                 .attributes = {{"format"}, {"output_dtype", DType::f32}, {"shape"}},
                 .infer = infer_dequantize_packed});
}

}  // namespace graft::ops
