// Convolutions of volumes.
#include "common/axis_order.h"
#include "expansions.h"

namespace graft::functions {
namespace {

// Each tap takes a few nodes, and a copy of the input.
constexpr int64_t most_depth_taps = 16;

bool is_plain(const Function& f, size_t rank) {
  const AxisOrder order(f.node());
  return f[0].type().has_rank(rank) && !order.channels_last() && !order.taps_first() &&
         f.text("auto_pad") == "NOTSET";
}

// A window's list of one number an axis, or of two for pads.
Sizes window_list(const Function& f, const char* name) {
  const size_t axes = f[0].type().rank() - 2;
  const bool is_pads = std::string_view(name) == "pads";
  return f.ints(name).empty() ? Sizes::filled(is_pads ? 2 * axes : axes, is_pads ? 0 : 1)
                              : Sizes(f.ints(name));
}

// The node's attributes for an image of the volume's height and width.
Attributes image_window(const Function& f) {
  Attributes attributes = f.node().attributes();
  for (const char* name : {"kernel_shape", "strides", "dilations", "output_padding"}) {
    if (!f.has(name) || f.ints(name).empty()) continue;
    attributes.set({name, Sizes(f.ints(name)).slice(1)});
  }
  const Sizes pads = window_list(f, "pads");
  attributes.set({"pads", Sizes{pads[1], pads[2], pads[4], pads[5]}});
  return attributes;
}

// What one tap along the depth reads of the padded input, whose depth is axis 1.
Expr read_by_tap(const Function& f, const Expr& padded, int64_t tap) {
  const int64_t later_taps = f[1].constant().dim(2) - 1 - tap;
  const int64_t dilation = window_list(f, "dilations")[0];
  return op("Slice",
            {padded, Sizes{tap * dilation}, Sizes{later_taps > 0 ? -later_taps * dilation : to_end},
             Sizes{1}, Sizes{window_list(f, "strides")[0]}});
}

// Each slice of the depth is an image, and each tap along the depth a convolution of some of them.
Exprs convolve_volume(const Function& f) {
  if (!is_plain(f, 5) || !f[1].constant() || f[1].constant().dim(2) > most_depth_taps) return {};
  const int64_t taps = f[1].constant().dim(2);
  const Sizes pads = window_list(f, "pads");
  const Sizes depth_second{0, 2, 1, 3, 4};
  const Expr padded =
      op("Pad", {transpose(f[0], depth_second), Sizes{0, pads[0], 0, 0, 0, 0, pads[3], 0, 0, 0}});
  Expr slices;
  Expr sum;
  for (int64_t tap = 0; tap < taps; ++tap) {
    slices = read_by_tap(f, padded, tap);
    const Expr images = reshape_to(slices, {dim(slices, 0) * dim(slices, 1), dims_from(slices, 2)});
    const Expr filter = squeeze(slice(f[1], 2, tap, tap + 1), {2});
    sum = plus(sum, op("Conv", {images, filter, tap == 0 ? f[2] : Expr()}, image_window(f)));
  }
  return {transpose(reshape_to(sum, {dim(slices, 0), dim(slices, 1), dims_from(sum, 1)}),
                    depth_second)};
}

// Each slice of the depth is an image. The taps along the depth count as channels of its result,
// which Col2Im then adds where they land.
Exprs convolve_volume_transposed(const Function& f) {
  if (!is_plain(f, 5) || !f[1].constant() || !f.ints("output_shape").empty()) return {};
  const Sizes filter = f[1].constant().shape();
  const Sizes pads = window_list(f, "pads");
  const int64_t stride = window_list(f, "strides")[0];
  const int64_t dilation = window_list(f, "dilations")[0];
  const int64_t extra = f.ints("output_padding").empty() ? 0 : f.ints("output_padding")[0];
  if (extra >= stride) return {};
  const Expr x = transpose(f[0], {0, 2, 1, 3, 4});
  const Expr images = op("ConvTranspose",
                         {reshape_to(x, {dim(x, 0) * dim(x, 1), dims_from(x, 2)}),
                          reshape_to(f[1], {filter[0], filter[1] * filter[2], dims_from(f[1], 3)})},
                         image_window(f));
  const Expr area = dim(images, 2) * dim(images, 3);
  const Expr taps =
      transpose(reshape_to(images, {dim(x, 0), dim(x, 1), dim(images, 1), area}), {0, 2, 1, 3});
  const Expr depth =
      (dim(x, 1) - 1) * stride + ((filter[2] - 1) * dilation + 1 + extra - pads[0] - pads[3]);
  const Expr y = op("Col2Im",
                    {reshape_to(taps, {dim(x, 0), dim(images, 1), dim(x, 1) * area}),
                     list({depth, area}), Sizes{filter[2], 1}},
                    {{"strides", Sizes{stride, 1}},
                     {"dilations", Sizes{dilation, 1}},
                     {"pads", Sizes{pads[0], 0, pads[3], 0}}});
  const Expr volume =
      reshape_to(y, {dim(x, 0), filter[1] * f.integer("group"), depth, dims_from(images, 2)});
  return {plus(volume, f[2] ? unsqueeze(f[2], {1, 2, 3}) : Expr())};
}

}  // namespace

void add_window_lowerings(Expansions& table) {
  table["Conv"] = convolve_volume;
  table["ConvTranspose"] = convolve_volume_transposed;
}

}  // namespace graft::functions
