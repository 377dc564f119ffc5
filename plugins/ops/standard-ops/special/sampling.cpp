// Ops that read or write an image at places that their other inputs give.
#include "common/window.h"
#include "special/special.h"

namespace graft::ops {
namespace {

using namespace basic;
using namespace network;

constexpr Dim any = Dim::unknown();

Shape image_of(Dim batch, Dim channels, const Shape& spatial) {
  Shape shape{batch, channels};
  shape.append(spatial);
  return shape;
}

Shape image_input(const Inference& op, size_t rank) {
  require(rank >= 3, "an image of rank ", rank, " has no spatial axis");
  expect_shape(op, 0, "X", unknown_shape(rank));
  return shape_or_unknown(op.input(0), rank);
}

void infer_grid_sample(const Inference& op) {
  require_choice(op, "mode", {"nearest", "linear", "cubic"});
  require_choice(op, "padding_mode", {"zeros", "border", "reflection"});
  const Type input = input_of(op, 0, op.text("mode") == "nearest" ? tensors : numbers);
  const Type grid = input_of(op, 1, floats);
  if (!input.has_rank() && !grid.has_rank()) return op.set_output(0, Type(input.dtype()));

  const size_t rank = grid.has_rank() ? grid.rank() : input.rank();
  const Shape x = image_input(op, rank);
  Shape wanted = unknown_shape(rank);
  wanted[0] = x[0];
  wanted.back() = static_cast<int64_t>(rank) - 2;
  expect_shape(op, 1, "grid", wanted);
  const Shape spatial = shape_or_unknown(grid, rank).slice(1, rank - 1);
  op.set_output(0, input.with_shape(image_of(x[0], x[1], spatial)));
}

// Each row of input 1 is a region, which becomes an image of `bins`.
void infer_regions(const Inference& op, int64_t row_length, const Sizes& bins) {
  require(bins.size() == 2 && bins[0] > 0 && bins[1] > 0, "a region cannot be pooled to ", bins);
  const Type x = input_of(op, 0, floats);
  const Dim channels = image_input(op, 4)[1];
  expect_operand(op, 1, "rois", {any, row_length});
  op.set_output(0, x.with_shape(image_of(op.input(1).dim(0), channels, Ints(bins))));
}

void infer_roi_align(const Inference& op) {
  require_choice(op, "mode", {"avg", "max"});
  require_choice(op, "coordinate_transformation_mode", {"half_pixel", "output_half_pixel"});
  infer_regions(op, 4, {op.integer("output_height"), op.integer("output_width")});
  input_of(op, 2, indices);
  expect_shape(op, 2, "batch_indices", {op.input(1).dim(0)});
}

void infer_max_roi_pool(const Inference& op) { infer_regions(op, 5, op.ints("pooled_shape")); }

void require_divides(const Inference& op, const char* attribute, Dim channels) {
  const int64_t groups = op.integer(attribute);
  require(groups > 0 && (!channels.is_static() || channels.value() % groups == 0), "attribute \"",
          attribute, "\" is ", groups, ", which does not divide ", channels, " channels");
}

// The columns are the input as each tap reads it: a plane for each tap of each channel.
void infer_deform_conv(const Inference& op, bool gives_columns) {
  const Type input = input_of(op, 0, floats);
  const Type weights = op.input(1);
  if (!weights.has_rank()) return op.set_output(0, with_unknown_dims(input));
  const Shape w = weights.shape();
  const Shape x = image_input(op, w.size());
  require_divides(op, "group", w[0]);
  require_divides(op, "offset_group", x[1]);
  const Dim inputs = w[1] * op.integer("group");
  require(!differ(x[1], inputs), "the input has ", x[1], " channels; the weights need ", inputs);

  const Shape spatial = Window(op).output_shape(x.slice(2), w.slice(2));
  const Dim taps = product(w.slice(2)) * op.integer("offset_group");
  expect_operand(op, 1, "W", w);
  expect_operand(op, 2, "offset", image_of(x[0], taps * std::ssize(spatial), spatial));
  expect_operand(op, 3, "B", {w[0]});
  expect_operand(op, 4, "mask", image_of(x[0], taps, spatial));
  const Dim channels = gives_columns ? x[1] * product(w.slice(2)) : w[0];
  op.set_output(0, input.with_shape(image_of(x[0], channels, spatial)));
}

Op deform_conv(const char* name, bool gives_columns) {
  return {.name = name,
          .inputs = {3, 5},
          .attributes =
              {"dilations", {"group", 1}, "kernel_shape", {"offset_group", 1}, "pads", "strides"},
          .infer = [=](const Inference& op) { infer_deform_conv(op, gives_columns); }};
}

void infer_col2im(const Inference& op) {
  const Type input = input_of(op, 0, numbers);
  const Shape x = image_input(op, 3);
  const auto image = listed_shape(op, 1);
  const auto block = listed_shape(op, 2);
  if (!image || !block) return op.set_output(0, Type(input.dtype()));

  const Dim blocks = product(Window(op).output_shape(*image, *block));
  require(!differ(x[2], blocks), "the input has ", x[2], " blocks; the image has ", blocks);
  const Dim taps = product(*block);
  const Dim channels = taps.is_static() ? floor_div(x[1], taps) : any;
  require(!differ(channels * taps, x[1]), "columns of ", x[1], " do not split into blocks of ",
          *block);
  op.set_output(0, input.with_shape(image_of(x[0], channels, *image)));
}

void infer_max_unpool(const Inference& op) {
  const Type input = input_of(op, 0, floats);
  const Window window(op);
  const Shape kernel = Ints(window.kernel_shape());
  require(!kernel.empty(), "attribute \"kernel_shape\" is missing");
  const Shape x = image_input(op, kernel.size() + 2);
  expect_dtype(op, 1, "I", DType::i64);
  expect_shape(op, 1, "I", x);

  const Shape least = image_of(x[0], x[1], window.transposed_output_shape(x.slice(2), kernel));
  if (!op.has_input(2)) return op.set_output(0, input.with_shape(least));
  const Shape shape = listed_shape(op, 2).value_or(unknown_shape(x.size()));
  const auto may_hold = [](Dim size, Dim needed) { return (size - needed).range().second >= 0; };
  require(std::equal(shape.begin(), shape.end(), least.begin(), least.end(), may_hold),
          "an output of shape ", shape, " cannot hold ", least);
  op.set_output(0, input.with_shape(shape));
}

}  // namespace

void add_sampling_ops(std::vector<Op>& ops) {
  ops.push_back(
      {.name = "GridSample",
       .inputs = {2},
       .attributes = {{"align_corners", 0}, {"mode", "linear"}, {"padding_mode", "zeros"}},
       .infer = infer_grid_sample});
  ops.push_back({.name = "RoiAlign",
                 .inputs = {3},
                 .attributes = {{"coordinate_transformation_mode", "half_pixel"},
                                {"mode", "avg"},
                                {"output_height", 1},
                                {"output_width", 1},
                                {"sampling_ratio", 0},
                                {"spatial_scale", 1.0F}},
                 .traits = pure_and_grows,
                 .infer = infer_roi_align});
  ops.push_back({.name = "MaxRoiPool",
                 .inputs = {2},
                 .attributes = {{"pooled_shape"}, {"spatial_scale", 1.0F}},
                 .traits = pure_and_grows,
                 .infer = infer_max_roi_pool});
  ops.push_back(deform_conv("DeformConv", false));
  ops.push_back(deform_conv("graft.DeformedColumns", true));
  ops.push_back({.name = "Col2Im",
                 .inputs = {3},
                 .attributes = {"dilations", "pads", "strides"},
                 .traits = pure_and_grows,
                 .value_inputs = {1, 2},
                 .infer = infer_col2im});
  ops.push_back({.name = "MaxUnpool",
                 .inputs = {2, 3},
                 .attributes = {"kernel_shape", "pads", "strides"},
                 .traits = pure_and_grows,
                 .value_inputs = {2},
                 .infer = infer_max_unpool});
}

}  // namespace graft::ops
