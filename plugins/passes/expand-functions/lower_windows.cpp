// Convolutions and pools of volumes, and convolutions whose weights are computed.
#include "common/axis_order.h"
#include "expansions.h"

namespace graft::functions {
namespace {

// Each tap takes a few nodes, and a copy of the input.
constexpr int64_t most_depth_taps = 16;
constexpr int64_t most_image_taps = 25;

bool is_plain(const Function& f, size_t rank) {
  const AxisOrder order(f.node());
  return f[0].type().has_rank(rank) && !order.channels_last() && !order.taps_first() &&
         f.text("auto_pad") == "NOTSET" && f.node().output_count() == 1;
}

// A window's list of one number an axis, or of two for pads.
Sizes window_list(const Function& f, const char* name) {
  const size_t axes = f[0].type().rank() - 2;
  const bool is_pads = std::string_view(name) == "pads";
  return f.ints(name).empty() ? Sizes::filled(is_pads ? 2 * axes : axes, is_pads ? 0 : 1)
                              : Sizes(f.ints(name));
}

// The node's attributes for an image: of the volume's height and width, or of its depth alone.
Attributes image_window(const Function& f, bool of_depth) {
  Attributes attributes = f.node().attributes();
  for (const char* name : {"kernel_shape", "strides", "dilations"}) {
    if (f.ints(name).empty()) continue;
    const Sizes list = f.ints(name);
    attributes.set({name, of_depth ? Sizes{list[0], 1} : list.slice(1)});
  }
  const Sizes pads = window_list(f, "pads");
  attributes.set({"pads", of_depth ? Sizes{pads[0], 0, pads[3], 0}
                                   : Sizes{pads[1], pads[2], pads[4], pads[5]}});
  return attributes;
}

// What one tap along the window's `spatial_axis` reads of the padded input, along its `axis`.
Expr read_by_tap(const Function& f, const Expr& padded, int64_t axis, int64_t spatial_axis,
                 int64_t tap) {
  const int64_t later_taps = f[1].type().dim(2 + spatial_axis).value() - 1 - tap;
  const int64_t dilation = window_list(f, "dilations")[spatial_axis];
  return op("Slice",
            {padded, Sizes{tap * dilation}, Sizes{later_taps > 0 ? -later_taps * dilation : to_end},
             Sizes{axis}, Sizes{window_list(f, "strides")[spatial_axis]}});
}

// The filters, as rows, times a matrix with a column for each window.
Exprs multiply_windows(const Function& f) {
  // Quantised weights have kernels of their own.
  if (!is_plain(f, 4) || f.integer("group") != 1 || !f[1].type().is_static() ||
      f[1].producer("DequantizeLinear"))
    return {};
  const Sizes filter = sizes_of(f[1].type().shape());
  if (product(filter.slice(2)) > most_image_taps) return {};
  const Sizes pads = window_list(f, "pads");
  const Expr padded = op("Pad", {f[0], Sizes{0, 0, pads[0], pads[1], 0, 0, pads[2], pads[3]}});
  Exprs taps;
  for (int64_t row = 0; row < filter[2]; ++row) {
    const Expr rows = read_by_tap(f, padded, 2, 0, row);
    for (int64_t column = 0; column < filter[3]; ++column)
      taps.push_back(read_by_tap(f, rows, 3, 1, column));
  }
  const Expr x = taps.front();
  const int64_t depth = product(filter.slice(1));
  const Expr windows = reshape_to(concat(taps, 2), {dim(x, 0), depth, dim(x, 2) * dim(x, 3)});
  const Expr sums =
      plus(matmul(op("Flatten", {f[1]}), windows), f[2] ? unsqueeze(f[2], {1}) : Expr());
  return {reshape_to(sums, {dim(x, 0), filter[0], dims_from(x, 2)})};
}

// Each slice of the depth is an image, and each tap along the depth a convolution of some of them.
Exprs convolve_volume(const Function& f) {
  if (!is_plain(f, 5) || f[1].constant().dim(2) > most_depth_taps) return {};
  const int64_t taps = f[1].constant().dim(2);
  const Sizes pads = window_list(f, "pads");
  const Sizes depth_second{0, 2, 1, 3, 4};
  const Expr padded =
      op("Pad", {transpose(f[0], depth_second), Sizes{0, pads[0], 0, 0, 0, 0, pads[3], 0, 0, 0}});
  Expr slices;
  Expr sum;
  for (int64_t tap = 0; tap < taps; ++tap) {
    slices = read_by_tap(f, padded, 1, 0, tap);
    const Expr images = reshape_to(slices, {dim(slices, 0) * dim(slices, 1), dims_from(slices, 2)});
    const Expr filter = squeeze(slice(f[1], 2, tap, tap + 1), {2});
    sum = plus(sum, op("Conv", {images, filter, tap == 0 ? f[2] : Expr()}, image_window(f, false)));
  }
  return {transpose(reshape_to(sum, {dim(slices, 0), dim(slices, 1), dims_from(sum, 1)}),
                    depth_second)};
}

// Over the height and the width, and then over the depth.
Exprs pool_volume(const Function& f) {
  if (!is_plain(f, 5)) return {};
  const Expr x = f[0];
  const std::string name(f.node().op());
  const Expr planes = op(name, {reshape_to(x, {dim(x, 0), dim(x, 1) * dim(x, 2), dims_from(x, 3)})},
                         image_window(f, false));
  const Expr lines =
      reshape_to(planes, {dim(x, 0), dim(x, 1), dim(x, 2), dim(planes, 2) * dim(planes, 3)});
  const Expr y = op(name, {lines}, image_window(f, true));
  return {reshape_to(y, {dim(y, 0), dim(y, 1), dim(y, 2), dims_from(planes, 2)})};
}

}  // namespace

void add_window_lowerings(Expansions& table) {
  table["Conv"] = [](const Function& f) {
    return f[1].constant() ? convolve_volume(f) : multiply_windows(f);
  };
  table["MaxPool"] = table["AveragePool"] = pool_volume;
}

}  // namespace graft::functions
