// Depthwise convolution of a plain tensor, a plane at a time, as in a blur or an edge filter.
#include "conv_planes.h"

#include "filter.h"
#include "vector/planes.h"

namespace graft::simd {
namespace {

constexpr int64_t band_rows = 32;

class PlaneConv {
 public:
  PlaneConv(Node node, const Filter& filter)
      : window_(node), kernel_(filter.kernel), bias_(bias_of_filter(node)) {
    bias_.resize(filter.major);
    weights_ = node.input(1).constant().to_vector<float>();
  }

  void operator()(const Preparation& preparation) const {
    const Image from(preparation.input(0).shape(), false);
    const Geometry geometry(from, {preparation.output().shape(), false},
                            window_.resolve(from.spatial, kernel_));
    const auto& [input, output, y, x] = geometry;
    const int64_t pitch = x.pad_begin + x.input + x.pad_end;
    const int64_t rows = std::min(band_rows, y.output) + (y.kernel - 1) * y.dilation;
    const bool pads = x.pad_begin + x.pad_end + y.pad_begin + y.pad_end > 0;
    const int64_t band_floats = pads ? product(Sizes{rows, pitch}) + line_floats : 0;
    std::vector<int64_t> offsets;
    for (int64_t row = 0; row < y.kernel; ++row)
      for (int64_t tap = 0; tap < x.kernel; ++tap)
        offsets.push_back(row * y.dilation * pitch + tap * x.dilation);

    preparation.need_scratch(preparation.threads() * band_floats * sizeof(float));
    preparation.run([=, this, offsets = std::move(offsets)](const Call& call) {
      const int64_t bands = divide_up(geometry.y.output, band_rows);
      share(call, from.batch * from.channels * bands,
            call.output().count() * (std::ssize(offsets) + element_cost),
            [&](int64_t band, int64_t end, size_t worker) {
              float* padded = pads ? call.scratch<float>() + worker * band_floats : nullptr;
              for (; band < end; ++band)
                run_band(call, geometry, offsets, band / bands, band % bands * band_rows, padded);
            });
    });
  }

 private:
  void run_band(const Call& call, const Geometry& geometry, std::span<const int64_t> offsets,
                int64_t plane, int64_t row, float* padded) const {
    const auto& [from, to, y, x] = geometry;
    const int64_t pitch = x.pad_begin + x.input + x.pad_end;
    const int64_t rows = std::min(band_rows, y.output - row);
    const float* input = call.input(0).data<float>() + plane * from.pixels();
    if (padded) {
      const int64_t top = row - y.pad_begin;
      const int64_t height = rows + (y.kernel - 1) * y.dilation;
      const int64_t first = std::max<int64_t>(top, 0);
      const int64_t count = std::min(top + height, y.input) - first;
      std::fill_n(padded, height * pitch, 0.0F);
      if (count > 0)
        copy_rows(input + first * x.input, x.input, count, x.input,
                  padded + (first - top) * pitch + x.pad_begin, pitch);
    }
    const int64_t channel = plane % from.channels;
    filter_plane({offsets, &weights_[channel * offsets.size()], bias_[channel]},
                 padded ? padded : input + row * pitch, pitch, rows, x.output,
                 call.output().data<float>() + plane * to.pixels() + row * x.output);
  }

  Window window_;
  Sizes kernel_;
  std::vector<float> weights_, bias_;
};

}  // namespace

bool suits_planes(const Group& group) {
  const Node node = group.outer();
  if (!node.is("Conv") || is_nhwc(node) || AxisOrder(node).taps_first()) return false;
  const Filter filter(node);
  return filter.major == filter.groups && filter.minor == 1 &&
         std::ranges::all_of(node.ints("strides"), [](int64_t stride) { return stride == 1; }) &&
         node.input(0).placement().is_plain();
}

Kernel compile_plane_conv(Node node) { return {PlaneConv(node, Filter(node))}; }

}  // namespace graft::simd
