// Convolutions and pools.
#include "common/axis_order.h"
#include "common/window.h"
#include "network/network.h"

namespace graft::ops {
namespace {

using namespace network;

Shape spatial_operand(const Type& type, size_t rank) {
  const Shape shape = shape_or_unknown(type, rank);
  require(shape.size() >= 3, "shape ", shape, " needs a spatial axis and two others");
  return shape;
}

// The rules work in ONNX's order, whatever the op's own.
Shape image_shape(const Inference& op, size_t rank) {
  const Shape shape = spatial_operand(op.input(0), rank);
  return permute(shape, AxisOrder(op).image_axes(shape.size()));
}

Shape filter_shape(const Inference& op, size_t rank) {
  const Shape shape = spatial_operand(op.input(1), rank);
  return permute(shape, AxisOrder(op).filter_axes(shape.size()));
}

void set_image(const Inference& op, const Shape& shape) {
  op.set_output(0, op.input(0).with_shape(AxisOrder(op).image_shape(shape)));
}

Shape with_leading(Dim batch, Dim channels, const Shape& spatial) {
  Shape shape{batch, channels};
  shape.append(spatial);
  return shape;
}

// Conv's weights are [outputs, inputs / group, kernel...]; ConvTranspose's swap the two roles.
Type convolution_type(const Inference& op, bool is_transposed) {
  const Window window(op);
  const Type input = op.input(0);
  const Type weights = op.input(1);
  const int64_t group = op.integer("group");
  require(group > 0, "attribute \"group\" is ", group, "; it must be at least 1");
  if (!input.has_rank() && !weights.has_rank()) return Type(input.dtype());

  const size_t rank = weights.has_rank() ? weights.rank() : input.rank();
  const Shape x = image_shape(op, rank);
  const Shape w = filter_shape(op, rank);
  require(!w[0].is_static() || w[0].value() % group == 0, "weights of shape ", w,
          " do not split into ", group, " groups");
  const Dim inputs = is_transposed ? w[0] : w[1] * group;
  const Dim outputs = is_transposed ? w[1] * group : w[0];
  require(!differ(x[1], inputs), "the input has ", x[1], " channels; the weights need ", inputs);

  const Shape spatial = is_transposed ? window.transposed_output_shape(x.slice(2), w.slice(2))
                                      : window.output_shape(x.slice(2), w.slice(2));
  return input.with_shape(AxisOrder(op).image_shape(with_leading(x[0], outputs, spatial)));
}

void infer_convolution(const Inference& op, bool is_transposed) {
  const Type y = convolution_type(op, is_transposed);
  expect_dtype(op, 1, "W", y.dtype());
  expect_operand(op, 2, "B", {y.dim(AxisOrder(op).channel_axis())});
  op.set_output(0, y);
}

void infer_integer_convolution(const Inference& op) {
  const Type y = convolution_type(op, false);
  expect_bytes(op, 0, Shape());
  expect_bytes(op, 1, Shape{y.dim(1)});
  op.set_output(0, y.with_dtype(DType::i32));
}

void require_positive_power(const Inference& op) {
  require(!op.has("p") || op.integer("p") > 0, "attribute \"p\" must be at least 1");
}

void infer_pool(const Inference& op) {
  const Window window(op);
  const Shape kernel = Ints(window.kernel_shape());
  require(!kernel.empty(), "attribute \"kernel_shape\" is missing");
  require_positive_power(op);
  require(op.output_count() == 1 || !AxisOrder(op).channels_last(),
          "the output \"Indices\" needs the data_format NCHW");
  const Shape x = image_shape(op, kernel.size() + 2);
  const Shape y = with_leading(x[0], x[1], window.output_shape(x.slice(2), kernel));
  set_image(op, y);
  op.set_output(1, Type(DType::i64, y));
}

void infer_global_pool(const Inference& op) {
  require_positive_power(op);
  const Type x = op.input(0);
  if (!x.has_rank()) return op.set_output(0, Type(x.dtype()));
  const Dim channels = x.dim(1);
  op.set_output(0, x.with_shape(with_leading(x.dim(0), channels, Shape::filled(x.rank() - 2, 1))));
}

void anchor_filter(Node node, const FormatRule& rule, std::string_view roles) {
  const Type type = node.input(1).type();
  const std::string format =
      type.has_rank() ? AxisOrder(node).filter_format(type.rank(), roles) : "";
  if (!format.empty()) rule.anchor(Port::input(1), format);
}

Op convolution(const char* name, bool is_transposed, Attributes attributes) {
  attributes.set({"data_format", "NCHW"}).set({"filter_format", "OIHW"});
  return {.name = name,
          .inputs = {2, 3},
          .attributes = window_attributes(attributes),
          .infer = [=](const Inference& op) { infer_convolution(op, is_transposed); },
          .formats =
              [=](Node node, const FormatRule& rule) {
                anchor_images(node, rule);
                anchor_filter(node, rule, is_transposed ? "IO" : "OI");
              }};
}

Op pool(const char* name, Arity outputs, Attributes attributes) {
  return {.name = name,
          .outputs = outputs,
          .attributes = window_attributes(attributes.set({"ceil_mode", 0})),
          .infer = infer_pool,
          .formats = anchor_images};
}

}  // namespace

Attributes network::window_attributes(Attributes own) {
  for (const char* name : {"dilations", "kernel_shape", "pads", "strides"}) own.set(name);
  own.set({"auto_pad", "NOTSET"});
  return own;
}

void add_window_ops(std::vector<Op>& ops) {
  ops.push_back(convolution("Conv", false, {{"group", 1}}));
  ops.push_back(
      convolution("ConvTranspose", true, {{"group", 1}, {"output_padding"}, {"output_shape"}}));
  ops.push_back({.name = "ConvInteger",
                 .inputs = {2, 4},
                 .attributes = window_attributes({{"group", 1}}),
                 .infer = infer_integer_convolution,
                 .formats = anchor_images});
  ops.push_back(pool("MaxPool", {1, 2}, {{"data_format", "NCHW"}, {"storage_order", 0}}));
  ops.push_back(pool("AveragePool", {1}, {{"data_format", "NCHW"}, {"count_include_pad", 0}}));
  ops.push_back(pool("LpPool", {1}, {{"p", 2}}));
  ops.push_back({.name = "GlobalLpPool",
                 .attributes = {{"p", 2}},
                 .infer = infer_global_pool,
                 .formats = anchor_images});
  for (const char* name : {"GlobalAveragePool", "GlobalMaxPool"})
    ops.push_back({.name = name, .infer = infer_global_pool, .formats = anchor_images});
}

}  // namespace graft::ops
