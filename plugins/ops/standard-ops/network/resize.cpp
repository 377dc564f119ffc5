#include "common/resize.h"

#include "basic/rules.h"
#include "common/formats.h"
#include "network/network.h"

namespace graft::ops {
namespace {

// An empty tensor stands for an omitted one. One of unknown length may be either.
bool may_be_given(const Inference& op, size_t input) {
  return op.has_input(input) && !op.input(input).count().is(0);
}

Shape resized_shape(const Inference& op, const Resize& resize, Shape shape) {
  const bool by_scales = may_be_given(op, Resize::scales_input);
  const bool by_sizes = may_be_given(op, Resize::sizes_input);
  require(by_scales || by_sizes, "one of the inputs \"scales\" and \"sizes\" is needed");
  const Tensor scales = by_scales ? op.input(Resize::scales_input).constant() : Tensor();
  const auto sizes = by_sizes ? op.input(Resize::sizes_input).elements() : std::nullopt;
  require(!scales || !sizes, "the inputs \"scales\" and \"sizes\" cannot both be given");

  if (scales) return resize.scaled_shape(shape, scales.span<const float>());
  if (sizes) return resize.sized_shape(shape, *sizes);
  for (const int64_t axis : resize.axes(shape.size())) shape[axis] = Dim::unknown();
  return shape;
}

void infer_resize(const Inference& op) {
  const Resize resize(op);
  const Type x = basic::input_of(op, 0, basic::tensors);
  network::expect_dtype(op, Resize::scales_input, "scales", DType::f32);
  network::expect_dtype(op, Resize::sizes_input, "sizes", DType::i64);
  if (!x.has_rank()) return op.set_output(0, Type(x.dtype()));
  op.set_output(0, x.with_shape(resized_shape(op, resize, x.shape())));
}

void infer_crop_and_resize(const Inference& op) {
  using namespace network;
  basic::require_choice(op, "method", {"bilinear", "nearest"});
  const Dim any = Dim::unknown();
  const Dim count = op.input(1).dim(0);
  expect_shape(op, 0, "image", {any, any, any, any});
  expect_dtype(op, 1, "boxes", DType::f32);
  expect_shape(op, 1, "boxes", {any, 4});
  expect_shape(op, 2, "box_indices", {count});
  expect_shape(op, 3, "crop_size", {2});
  basic::input_of(op, 2, basic::indices);
  const Shape crop = basic::listed_shape(op, 3).value_or(Shape{any, any});
  op.set_output(0, Type(DType::f32, {count, crop[0], crop[1], op.input(0).dim(3)}));
}

void anchor_crops(Node /*node*/, const FormatRule& rule) {
  rule.anchor(Port::input(0), "NHWC");
  rule.anchor(Port::output(0), "NHWC");
}

}  // namespace

void add_resize_ops(std::vector<Op>& ops) {
  ops.push_back({.name = "CropAndResize",
                 .inputs = {4},
                 .attributes = {{"extrapolation_value", 0.0F}, {"method", "bilinear"}},
                 .traits = GRAFT_TRAIT_PURE | GRAFT_TRAIT_GROWS,
                 .value_inputs = {3},
                 .infer = infer_crop_and_resize,
                 .formats = anchor_crops});
  ops.push_back({.name = "Resize",
                 .inputs = {1, 4},
                 .attributes = {{"antialias", 0},
                                {"axes"},
                                {"coordinate_transformation_mode", "half_pixel"},
                                {"cubic_coeff_a", -0.75F},
                                {"exclude_outside", 0},
                                {"extrapolation_value", 0.0F},
                                {"keep_aspect_ratio_policy", "stretch"},
                                {"mode", "nearest"},
                                {"nearest_mode", "round_prefer_floor"}},
                 .traits = GRAFT_TRAIT_PURE | GRAFT_TRAIT_GROWS,
                 .value_inputs = {Resize::scales_input, Resize::sizes_input},
                 .infer = infer_resize,
                 .formats = share_format_with_first_input});
}

}  // namespace graft::ops
