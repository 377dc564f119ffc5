// Convolutions and pools.
#include "common/window.h"
#include "network/network.h"

namespace graft::ops {
namespace {

using namespace network;

Shape image_shape(const Type& type, size_t rank) {
  const Shape shape = shape_or_unknown(type, rank);
  require(shape.size() >= 3, "shape ", shape, " needs two leading axes and a spatial one");
  return shape;
}

Shape with_leading(Dim batch, Dim channels, const Shape& spatial) {
  Shape shape{batch, channels};
  shape.append(spatial);
  return shape;
}

// Conv's weights are [outputs, inputs / group, kernel...]; ConvTranspose's swap the two roles.
void infer_convolution(const Inference& op, bool is_transposed) {
  const Window window(op);
  const Type input = op.input(0);
  const Type weights = op.input(1);
  const int64_t group = op.integer("group");
  require(group > 0, "attribute \"group\" is ", group, "; it must be at least 1");
  expect_dtype(op, 1, "W", input.dtype());
  if (!input.has_rank() && !weights.has_rank()) return op.set_output(0, Type(input.dtype()));

  const size_t rank = weights.has_rank() ? weights.rank() : input.rank();
  const Shape x = image_shape(input, rank);
  const Shape w = image_shape(weights, rank);
  require(!w[0].is_static() || w[0].value() % group == 0, "weights of shape ", w,
          " do not split into ", group, " groups");
  const Dim inputs = is_transposed ? w[0] : w[1] * group;
  const Dim outputs = is_transposed ? w[1] * group : w[0];
  require(!differ(x[1], inputs), "the input has ", x[1], " channels; the weights need ", inputs);
  expect_operand(op, 2, "B", {outputs});

  const Shape spatial = is_transposed ? window.transposed_output_shape(x.slice(2), w.slice(2))
                                      : window.output_shape(x.slice(2), w.slice(2));
  op.set_output(0, input.with_shape(with_leading(x[0], outputs, spatial)));
}

void infer_pool(const Inference& op) {
  const Window window(op);
  const Shape kernel = Ints(window.kernel_shape());
  require(!kernel.empty(), "attribute \"kernel_shape\" is missing");
  require(!op.has("p") || op.integer("p") > 0, "attribute \"p\" must be at least 1");
  const Shape x = image_shape(op.input(0), kernel.size() + 2);
  const Shape y = with_leading(x[0], x[1], window.output_shape(x.slice(2), kernel));
  op.set_output(0, op.input(0).with_shape(y));
  op.set_output(1, Type(DType::i64, y));
}

void infer_global_pool(const Inference& op) {
  const Type x = op.input(0);
  if (!x.has_rank()) return op.set_output(0, Type(x.dtype()));
  const Dim channels = x.dim(1);
  op.set_output(0, x.with_shape(with_leading(x.dim(0), channels, Shape::filled(x.rank() - 2, 1))));
}

Attributes window_attributes(Attributes own) {
  for (const char* name : {"dilations", "kernel_shape", "pads", "strides"}) own.set(name);
  own.set({"auto_pad", "NOTSET"});
  return own;
}

Op convolution(const char* name, bool is_transposed, const Attributes& attributes) {
  return {.name = name,
          .inputs = {2, 3},
          .attributes = window_attributes(attributes),
          .infer = [=](const Inference& op) { infer_convolution(op, is_transposed); },
          .formats =
              [=](Node node, const FormatRule& rule) {
                anchor_channels_first(node, rule);
                anchor_spatial(node, rule, Port::input(1), is_transposed ? "IO" : "OI");
              }};
}

Op pool(const char* name, Arity outputs, Attributes attributes) {
  return {.name = name,
          .outputs = outputs,
          .attributes = window_attributes(attributes.set({"ceil_mode", 0})),
          .infer = infer_pool,
          .formats = anchor_channels_first};
}

}  // namespace

void add_window_ops(std::vector<Op>& ops) {
  ops.push_back(convolution("Conv", false, {{"group", 1}}));
  ops.push_back(
      convolution("ConvTranspose", true, {{"group", 1}, {"output_padding"}, {"output_shape"}}));
  ops.push_back(pool("MaxPool", {1, 2}, {{"storage_order", 0}}));
  ops.push_back(pool("AveragePool", {1}, {{"count_include_pad", 0}}));
  ops.push_back(pool("LpPool", {1}, {{"p", 2}}));
  for (const char* name : {"GlobalAveragePool", "GlobalMaxPool"})
    ops.push_back({.name = name, .infer = infer_global_pool, .formats = anchor_channels_first});
}

}  // namespace graft::ops
