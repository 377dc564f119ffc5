#include "conv_winograd.h"

#include <atomic>

namespace graft::simd {

int64_t WinogradConv::best_tile(Node node, const Filter& filter) {
  const auto are_ones = [](Ints items) {
    return std::all_of(items.begin(), items.end(), [](int64_t item) { return item == 1; });
  };
  if (!(filter.kernel == Sizes{3, 3}) || filter.groups != 1 || !are_ones(node.ints("strides")) ||
      !are_ones(node.ints("dilations")) || filter.minor < 16 || filter.major < 16)
    return 0;
  const Type output = node.output().type();
  const size_t y = is_nhwc(node) ? 1 : 2;
  const auto has_tiles = [&](int64_t tile, int64_t wanted) {
    const Dim tiles = ceil_div(output.shape()[y], tile) * ceil_div(output.shape()[y + 1], tile);
    return !tiles.is_static() || tiles.value() * (output.dim(0).is_static() ? output.dim(0).value() : 1) >= wanted;
  };
  // With few tiles, reading the larger weights takes longer than the multiplications saved.
  if (has_tiles(4, 9)) return 4;
  return has_tiles(2, 9) ? 2 : 0;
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
      winograd_weights(tile, is_oihw ? &taps[input * 9 * width] : source + input * filter.minor_stride,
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
            weight += y.factor * x.factor *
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

WinogradConv::Plan::Plan(const WinogradConv& conv, const Geometry& geometry, size_t threads)
    : conv_(conv),
      geometry_(geometry),
      passes_(geometry.input.channels),
      tile_rows_(divide_up(geometry.output.height, conv.tile_)),
      tile_columns_(divide_up(geometry.output.width, conv.tile_)),
      tiles_(geometry.output.batch * tile_rows_ * tile_columns_) {
  // A block's points should stay in the L2 cache, beside the weights if those fit. If they do not,
  // each block reads them from further away, which takes more tiles to pay for.
  constexpr int64_t cache_floats = 192 << 10;
  const int64_t weights = conv.points() * geometry.input.channels * geometry.output.channels;
  const int64_t per_tile = conv.points() * (geometry.input.channels + geometry.output.channels);
  const int64_t most = weights < cache_floats
                           ? std::clamp<int64_t>((cache_floats - weights) / per_tile / 8 * 8, 16, 48)
                           : std::max<int64_t>(cache_floats / per_tile, 32);
  const auto count = static_cast<int64_t>(threads);
  workers_ = tiles_ >= 16 * count ? count : 1;
  block_tiles_ = divide_up(tiles_, round_up(divide_up(tiles_, most), workers_));
}

// An odd number of cache lines, so that a tile's points fall into different sets of the cache.
int64_t WinogradConv::Plan::point_stride(int64_t channels) const {
  return (block_tiles_ * divide_up(channels, line_floats) | 1) * line_floats;
}

int64_t WinogradConv::Plan::block_floats() const {
  return conv_.points() *
         (point_stride(geometry_.input.channels) + point_stride(geometry_.output.channels));
}

struct WinogradConv::Plan::Block {
  const Call& call;
  const Epilogue& epilogue;
  const float* input;
  std::atomic<bool>& is_finite;
  int64_t first, count;  // Tiles.
  float* input_points;
  float* output_points;
};

void WinogradConv::Plan::transform_inputs(const Block& block, int64_t begin, int64_t end) const {
  const Image& image = geometry_.input;
  for (int64_t i = begin; i < end; ++i) {
    const int64_t row = (block.first + i) / tile_columns_;
    winograd_input({conv_.tile_, image.height, image.width, image.channels,
                    row % tile_rows_ * conv_.tile_ - geometry_.y.pad_begin,
                    (block.first + i) % tile_columns_ * conv_.tile_ - geometry_.x.pad_begin,
                    point_stride(image.channels)},
                   block.input + row / tile_rows_ * image.size(),
                   block.input_points + i * round_up(image.channels, line_floats));
  }
}

void WinogradConv::Plan::multiply(const Block& block, int64_t begin, int64_t end) const {
  const int64_t inputs = geometry_.input.channels;
  const int64_t outputs = geometry_.output.channels;
  for (int64_t point = begin; point < end; ++point) {
    Product{.left = {block.input_points + point * point_stride(inputs), round_up(inputs, line_floats)},
            .rows = block.count,
            .passes = passes_,
            .right = conv_.matrices_[point],
            .output = block.output_points + point * point_stride(outputs),
            .output_stride = round_up(outputs, line_floats),
            .next = conv_.matrices_[point + 1 < end ? point + 1 : begin].data()}
        .run(block.call);
  }
}

void WinogradConv::Plan::transform_outputs(const Block& block, int64_t begin, int64_t end) const {
  const Image& image = geometry_.output;
  const Finish finish = block.epilogue.finish(block.call);
  float* output = block.call.output().data<float>();
  for (int64_t i = begin; i < end; ++i) {
    const int64_t row = (block.first + i) / tile_columns_;
    const int64_t start = row / tile_rows_ * image.size();
    const int64_t y = row % tile_rows_ * conv_.tile_;
    const int64_t x = (block.first + i) % tile_columns_ * conv_.tile_;
    if (!winograd_output({conv_.tile_, image.height, image.width, image.channels, y, x,
                          point_stride(image.channels)},
                         block.output_points + i * round_up(image.channels, line_floats),
                         output + start, finish.at(start, 0)))
      block.is_finite = false;
    if (!block.epilogue.has_chain()) continue;
    for (int64_t line = y; line < std::min(y + conv_.tile_, image.height); ++line) {
      const int64_t offset = start + line * image.row_size() + x * image.channels;
      block.epilogue.run_chain(block.call, output + offset, image.channels, offset, 0,
                               std::min(conv_.tile_, image.width - x), image.channels);
    }
  }
}

void WinogradConv::Plan::run(const Call& call, const float* input, const Epilogue& epilogue, float* scratch) const {
  std::atomic<bool> is_finite = true;
  const int64_t cost = tiles_ * conv_.points() * geometry_.input.channels * geometry_.output.channels;
  const int64_t step_cost = workers_ == 1 ? cost : 0;
  share(call, workers_, cost, [&](int64_t worker, int64_t end_worker, size_t) {
    float* points = scratch + worker * block_floats();
    const int64_t end = tiles_ * end_worker / workers_;
    for (int64_t first = tiles_ * worker / workers_; first < end; first += block_tiles_) {
      const Block block{call, epilogue, input, is_finite, first, std::min(block_tiles_, end - first),
                        points, points + conv_.points() * point_stride(geometry_.input.channels)};
      const auto step = [&](auto member, int64_t count) {
        share(call, count, step_cost,
              [&](int64_t from, int64_t to, size_t) { (this->*member)(block, from, to); });
      };
      step(&Plan::transform_inputs, block.count);
      step(&Plan::multiply, conv_.points());
      step(&Plan::transform_outputs, block.count);
    }
  });
  if (is_finite) return;
  const DirectConv::Plan direct(conv_.direct(), geometry_);
  std::vector<float> padded(direct.scratch_floats());
  direct.run(call, input, epilogue, padded.data());
}

}  // namespace graft::simd
