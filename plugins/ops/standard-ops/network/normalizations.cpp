// Normalisations, Softmax among them. Output 0 has the shape of input 0.
#include "common/axis_order.h"
#include "common/formats.h"
#include "network/network.h"

namespace graft::ops {
namespace {

using namespace network;

constexpr float default_epsilon = 1e-5F;

Dim channels_of(const Inference& op) { return op.input(0).dim(AxisOrder(op).channel_axis()); }

void infer_bias_add(const Inference& op) {
  expect_operand(op, 1, "bias", {channels_of(op)});
  op.set_output(0, op.input(0).without_contents());
}

// Inputs 1 and 2 have one number for each channel.
void infer_per_channel(const Inference& op) {
  const Type x = op.input(0);
  expect_shape(op, 1, "scale", {channels_of(op)});
  expect_shape(op, 2, "B", {channels_of(op)});
  op.set_output(0, x.without_contents());
}

void infer_batch_normalization(const Inference& op) {
  require(op.output_count() == 1 || op.flag("training_mode"),
          "the running statistics are outputs only in training mode");
  infer_per_channel(op);
  require(!op.input(0).has_rank(1), "the input has no axis of channels");
  const Shape channels{channels_of(op)};
  expect_shape(op, 3, "input_mean", channels);
  expect_shape(op, 4, "input_var", channels);
  op.set_output(1, op.input(3).without_contents());
  op.set_output(2, op.input(4).without_contents());
}

void infer_group_normalization(const Inference& op) {
  const Dim channels = op.input(0).dim(1);
  const int64_t groups = op.integer("num_groups");
  require(groups > 0 && (!channels.is_static() || channels.value() % groups == 0), channels,
          " channels do not split into ", groups, " groups");
  infer_per_channel(op);
}

void infer_layer_normalization(const Inference& op) {
  const Type x = op.input(0);
  expect_broadcasts_to(op, 1, "Scale", x);
  expect_broadcasts_to(op, 2, "B", x);
  Type statistics(dtype_from_number(op.integer("stash_type")));
  if (x.has_rank()) {
    Shape shape = x.shape();
    std::fill(shape.begin() + normalize_axis(op.integer("axis"), x.rank()), shape.end(), 1);
    statistics = statistics.with_shape(shape);
  }
  op.set_output(0, x.without_contents());
  op.set_output(1, statistics);
  op.set_output(2, statistics);
}

void infer_rms_normalization(const Inference& op) {
  infer_layer_normalization(op);
  op.set_output(0, op.input(0).with_dtype(op.input(1).dtype()));
}

void infer_along_axis(const Inference& op) {
  const Type x = op.input(0);
  if (x.has_rank()) normalize_axis(op.integer("axis"), x.rank());
  op.set_output(0, x.without_contents());
}

void infer_lp_normalization(const Inference& op) {
  require(op.integer("p") == 1 || op.integer("p") == 2, "attribute \"p\" must be 1 or 2");
  infer_along_axis(op);
}

void infer_lrn(const Inference& op) {
  const Type x = op.input(0);
  require(op.integer("size") > 0, "attribute \"size\" must be at least 1");
  require(!x.has_rank() || x.rank() >= 2, "the input has no axis of channels");
  op.set_output(0, x.without_contents());
}

}  // namespace

void add_normalization_ops(std::vector<Op>& ops) {
  const Attribute epsilon{"epsilon", default_epsilon};
  const Attribute stash_type{"stash_type", DType::f32};
  const Attribute last_axis{"axis", -1};
  const Attribute data_format{"data_format", "NCHW"};

  ops.push_back({.name = "BiasAdd",
                 .inputs = {2},
                 .attributes = {data_format},
                 .infer = infer_bias_add,
                 .formats = anchor_images});
  ops.push_back({.name = "BatchNormalization",
                 .inputs = {5},
                 .outputs = {1, 3},
                 .attributes = {data_format, epsilon, {"momentum", 0.9F}, {"training_mode", 0}},
                 .infer = infer_batch_normalization,
                 .formats = anchor_images});
  ops.push_back({.name = "InstanceNormalization",
                 .inputs = {3},
                 .attributes = {epsilon},
                 .infer = infer_per_channel,
                 .formats = anchor_images});
  ops.push_back({.name = "GroupNormalization",
                 .inputs = {3},
                 .attributes = {epsilon, stash_type, {"num_groups"}},
                 .infer = infer_group_normalization,
                 .formats = anchor_images});
  ops.push_back({.name = "LRN",
                 .attributes = {{"alpha", 1e-4F}, {"beta", 0.75F}, {"bias", 1.0F}, {"size"}},
                 .infer = infer_lrn,
                 .formats = anchor_images});
  ops.push_back({.name = "LayerNormalization",
                 .inputs = {2, 3},
                 .outputs = {1, 3},
                 .attributes = {last_axis, epsilon, stash_type},
                 .infer = infer_layer_normalization,
                 .formats = share_format_with_first_input});
  ops.push_back({.name = "RMSNormalization",
                 .inputs = {2},
                 .attributes = {last_axis, epsilon, stash_type},
                 .infer = infer_rms_normalization,
                 .formats = share_format_with_first_input});
  ops.push_back({.name = "LpNormalization",
                 .attributes = {last_axis, {"p", 2}},
                 .infer = infer_lp_normalization,
                 .formats = share_format_with_first_input});
  for (const char* name : {"Softmax", "LogSoftmax", "Hardmax"}) {
    ops.push_back({.name = name,
                   .attributes = {last_axis},
                   .infer = infer_along_axis,
                   .formats = share_format_with_first_input});
  }
}

}  // namespace graft::ops
