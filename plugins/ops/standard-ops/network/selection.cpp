// Ops that pick elements by their values. Except for TopK, only the kernel knows how many.
#include "basic/rules.h"
#include "network/network.h"

namespace graft::ops {
namespace {

using namespace network;

constexpr uint32_t bounded = GRAFT_TRAIT_PURE | GRAFT_TRAIT_BOUNDED;

Type with_axis(const Type& type, int64_t axis, Dim size) {
  if (!type.has_rank()) return Type(type.dtype());
  Shape shape = type.shape();
  shape[normalize_axis(axis, shape.size())] = size;
  return type.with_shape(shape);
}

Dim slice_count(const Inference& op) {
  return op.has("axis") ? op.input(0).dim(op.integer("axis")) : op.input(0).count();
}

// Some slices along the attribute "axis" or, without it, some elements.
Type selected_slices(const Inference& op) {
  const Type x = basic::input_of(op, 0, basic::tensors);
  const Dim count = op.at_most(slice_count(op));
  return op.has("axis") ? with_axis(x, op.integer("axis"), count) : x.with_shape({count});
}

void expect_one_element(const Inference& op, size_t input, const char* name, DType dtype) {
  expect_dtype(op, input, name, dtype);
  require(!op.has_input(input) || !differ(op.input(input).count(), 1), "input \"", name,
          "\" must have one element");
}

void infer_top_k(const Inference& op) {
  expect_one_element(op, 1, "K", DType::i64);
  const auto elements = op.input(1).elements();
  const Dim k = elements ? elements->at(0) : Dim::unknown();
  const Dim size = op.input(0).dim(op.integer("axis"));
  require(!k.is_static() || (k.value() >= 0 && (!size.is_static() || k.value() <= size.value())),
          "cannot take the top ", k, " of ", size, " elements");
  const Type values = with_axis(op.input(0), op.integer("axis"), k);
  op.set_output(0, values);
  op.set_output(1, values.with_dtype(DType::i64));
}

void infer_non_zero(const Inference& op) {
  const Type x = op.input(0);
  const Dim rank = x.has_rank() ? Dim(static_cast<int64_t>(x.rank())) : Dim::unknown();
  op.set_output(0, Type(DType::i64, {rank, op.at_most(x.count())}));
}

void infer_compress(const Inference& op) {
  expect_dtype(op, 1, "condition", DType::boolean);
  expect_shape(op, 1, "condition", {Dim::unknown()});
  op.set_output(0, selected_slices(op));
}

void infer_unique(const Inference& op) {
  const Type one_for_each(DType::i64, {op.at_most(slice_count(op))});
  op.set_output(0, selected_slices(op));
  op.set_output(1, one_for_each);
  op.set_output(2, Type(DType::i64, {slice_count(op)}));
  op.set_output(3, one_for_each);
}

void infer_non_max_suppression(const Inference& op) {
  const Shape boxes = shape_or_unknown(op.input(0), 3);
  expect_dtype(op, 0, "boxes", DType::f32);
  expect_shape(op, 0, "boxes", {Dim::unknown(), Dim::unknown(), 4});
  expect_operand(op, 1, "scores", {boxes[0], Dim::unknown(), boxes[1]});
  expect_one_element(op, 2, "max_output_boxes_per_class", DType::i64);
  expect_one_element(op, 3, "iou_threshold", DType::f32);
  expect_one_element(op, 4, "score_threshold", DType::f32);
  op.set_output(0, Type(DType::i64, {op.at_most(op.input(1).count()), 3}));
}

}  // namespace

void add_selection_ops(std::vector<Op>& ops) {
  ops.push_back({.name = "TopK",
                 .inputs = {2},
                 .outputs = {1, 2},
                 .attributes = {{"axis", -1}, {"largest", 1}, {"sorted", 1}},
                 .value_inputs = {1},
                 .infer = infer_top_k});
  ops.push_back({.name = "NonZero", .traits = bounded, .infer = infer_non_zero});
  ops.push_back({.name = "Compress",
                 .inputs = {2},
                 .attributes = {{"axis"}},
                 .traits = bounded,
                 .infer = infer_compress});
  ops.push_back({.name = "Unique",
                 .outputs = {1, 4},
                 .attributes = {{"axis"}, {"sorted", 1}},
                 .traits = bounded,
                 .infer = infer_unique});
  ops.push_back({.name = "NonMaxSuppression",
                 .inputs = {2, 5},
                 .attributes = {{"center_point_box", 0}},
                 .traits = bounded,
                 .infer = infer_non_max_suppression});
}

}  // namespace graft::ops
