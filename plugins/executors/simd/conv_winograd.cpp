#include "conv_winograd.h"

namespace graft::simd {
namespace {

// For a side that varies: its size if the model's input has a few hundred pixels a side. Its upper
// bound, against that of a plain symbol, says how far the model has scaled the input down.
int64_t likely_side(Dim side) {
  constexpr int64_t input_side = 256;
  if (side.is_static()) return std::min<int64_t>(side.value(), input_side);
  const int64_t unit = Dim::symbol("side").range().second / input_side;
  return std::min(side.range().second / unit, input_side);
}

}  // namespace

int64_t WinogradConv::best_tile(Node node, const Filter& filter) {
  const auto are_ones = [](Ints items) {
    return std::all_of(items.begin(), items.end(), [](int64_t item) { return item == 1; });
  };
  if (!(filter.kernel == Sizes{3, 3}) || filter.groups != 1 || !are_ones(node.ints("strides")) ||
      !are_ones(node.ints("dilations")) || filter.minor < 16 || filter.major < 16)
    return 0;
  const Shape output = node.output().type().shape();
  const size_t y = is_nhwc(node) ? 1 : 2;
  const bool has_few_weights = filter.minor * filter.major <= 128 * 128;
  if (has_few_weights && !is_static(output.slice(y, y + 2))) return 4;
  const auto tiles = [&](int64_t tile) {
    return (output[0].is_static() ? likely_side(output[0]) : 1) *
           divide_up(likely_side(output[y]), tile) * divide_up(likely_side(output[y + 1]), tile);
  };
  // With few tiles, reading the larger weights takes longer than the multiplications saved.
  if (tiles(4) >= 9) return 4;
  return tiles(2) >= 9 ? 2 : 0;
}

WinogradConv::WinogradConv(const Filter& filter, int64_t tile, WeightPool& pool)
    : tile_(tile), filter_(filter) {
  const int64_t inputs = filter.minor;
  const int64_t size = PackedMatrix::size(inputs, filter.major);
  memory_ = pool.allocate(points() * size);
  for (int64_t point = 0; point < points(); ++point)
    matrices_.emplace_back(inputs, filter.major, memory_.get() + point * size);

  // Panel by panel: the taps as [input][tap][output], and from there into every point's matrix.
  std::vector<float> taps;
  for (const Panel& panel : matrices_[0].panels()) {
    const int64_t width = std::min(panel.width, filter.major - panel.column);
    const float* source = filter.data + panel.column * filter.major_stride;
    const bool is_oihw = filter.tap_stride == 1;
    if (is_oihw) {
      taps.resize(inputs * 9 * width);
      transpose(source, filter.major_stride, width, inputs * 9, taps.data(), width);
    }
    for (int64_t input = 0; input < inputs; ++input)
      winograd_weights(tile,
                       is_oihw ? &taps[input * 9 * width] : source + input * filter.minor_stride,
                       is_oihw ? width : filter.tap_stride, width,
                       memory_.get() + panel.column * inputs + input * panel.width, size);
  }
}

const DirectConv& WinogradConv::direct() const {
  std::call_once(has_direct_, [&] {
    // The left inverse of G: each tap is a sum of at most two points.
    struct Term {
      int64_t point;
      float factor;
    };
    const bool is_large = tile_ == 4;
    const std::array<std::vector<Term>, 3> inverse{
        {{{0, is_large ? 4.0F : 1.0F}},
         {{1, is_large ? -3.0F : 1.0F}, {2, is_large ? 3.0F : -1.0F}},
         {{tile_ + 1, 1}}}};
    std::vector<float> weights;
    for (int64_t tap = 0; tap < 9; ++tap) {
      for (int64_t i = 0; i < filter_.minor * filter_.major; ++i) {
        float& weight = weights.emplace_back();
        for (const Term y : inverse[tap / 3])
          for (const Term x : inverse[tap % 3])
            weight +=
                y.factor * x.factor *
                matrices_[y.point * (tile_ + 2) + x.point].at(i / filter_.major, i % filter_.major);
      }
    }
    Filter filter = filter_;
    filter.data = weights.data();
    filter.major_stride = 1;
    filter.minor_stride = filter.major;
    filter.tap_stride = filter.major * filter.minor;
    WeightPool pool;
    direct_.emplace(filter, pool);
  });
  return *direct_;
}

}  // namespace graft::simd
