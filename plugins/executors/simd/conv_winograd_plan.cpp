// Winograd's method over blocks of tiles: transform the inputs, multiply at each point, transform
// back.
#include <atomic>

#include "conv_winograd.h"

namespace graft::simd {
namespace {

class WinogradPlan : public ConvPlan {
 public:
  WinogradPlan(const WinogradConv& conv, const Geometry& geometry, int64_t threads)
      : ConvPlan(geometry),
        conv_(conv),
        passes_(geometry.input.channels),
        tile_rows_(divide_up(geometry.output.height, conv.tile())),
        tile_columns_(divide_up(geometry.output.width, conv.tile())),
        tiles_(geometry.output.batch * tile_rows_ * tile_columns_),
        workers_(tiles_ >= 16 * threads ? threads : 1),
        block_tiles_(divide_up(tiles_, round_up(divide_up(tiles_, most_block_tiles()), workers_))) {
  }

  int64_t scratch_floats() const override { return workers_ * block_floats(); }

  void run(const ConvRun& run) const override {
    std::atomic<bool> is_finite = true;
    const int64_t cost = tiles_ * weight_count();
    share(run.call, workers_, cost, [&](int64_t worker, int64_t end_worker, size_t) {
      float* inputs = run.scratch + worker * block_floats();
      float* outputs = inputs + conv_.points() * point_stride(geometry_.input);
      const int64_t end = tiles_ * end_worker / workers_;
      for (int64_t first = tiles_ * worker / workers_; first < end; first += block_tiles_) {
        const Block block{run,    is_finite, first, std::min(block_tiles_, end - first),
                          inputs, outputs};
        const auto step = [&](auto member, int64_t count) {
          share(run.call, count, workers_ == 1 ? cost : 0,
                [&](int64_t from, int64_t to, size_t) { (this->*member)(block, from, to); });
        };
        step(&WinogradPlan::transform_inputs, block.count);
        step(&WinogradPlan::multiply, conv_.points());
        step(&WinogradPlan::transform_outputs, block.count);
      }
    });
    if (!is_finite) run_with_own_scratch(*conv_.direct().plan(geometry_, 1), run);
  }

 private:
  struct Block {
    const ConvRun& run;
    std::atomic<bool>& is_finite;
    int64_t first, count;  // Tiles.
    float* inputs;         // [point][tile][channel]
    float* outputs;
  };
  struct Corner {
    int64_t image, y, x;
  };

  int64_t weight_count() const {
    return conv_.points() * geometry_.input.channels * geometry_.output.channels;
  }

  // A block's points should stay in the L2 cache, beside the weights if those fit. If they do not,
  // each block reads them from further away, which takes more tiles to pay for.
  int64_t most_block_tiles() const {
    constexpr int64_t cache_floats = 192 << 10;
    const int64_t per_tile =
        conv_.points() * (geometry_.input.channels + geometry_.output.channels);
    if (weight_count() >= cache_floats) return std::max<int64_t>(cache_floats / per_tile, 32);
    return std::clamp<int64_t>((cache_floats - weight_count()) / per_tile / 8 * 8, 16, 48);
  }

  static int64_t tile_stride(const Image& image) { return round_up(image.channels, line_floats); }
  // An odd number of cache lines, so that a tile's points fall into different sets of the cache.
  int64_t point_stride(const Image& image) const {
    return block_tiles_ * tile_stride(image) | line_floats;
  }
  int64_t block_floats() const {
    return conv_.points() * (point_stride(geometry_.input) + point_stride(geometry_.output));
  }

  Corner corner_of(int64_t tile) const {
    const int64_t row = tile / tile_columns_;
    return {row / tile_rows_, row % tile_rows_ * conv_.tile(), tile % tile_columns_ * conv_.tile()};
  }
  WinogradTile tile_at(const Image& image, int64_t y, int64_t x) const {
    return {conv_.tile(), image.height, image.width, image.channels, y, x, point_stride(image)};
  }

  void transform_inputs(const Block& block, int64_t begin, int64_t end) const {
    const Image& image = geometry_.input;
    for (int64_t i = begin; i < end; ++i) {
      const auto [n, y, x] = corner_of(block.first + i);
      winograd_input(tile_at(image, y - geometry_.y.pad_begin, x - geometry_.x.pad_begin),
                     block.run.input + n * image.size(), block.inputs + i * tile_stride(image));
    }
  }

  void multiply(const Block& block, int64_t begin, int64_t end) const {
    for (int64_t point = begin; point < end; ++point) {
      Product{.left = {block.inputs + point * point_stride(geometry_.input),
                       tile_stride(geometry_.input)},
              .rows = block.count,
              .passes = passes_,
              .right = conv_.matrix(point),
              .output = block.outputs + point * point_stride(geometry_.output),
              .output_stride = tile_stride(geometry_.output),
              .next = conv_.matrix(point + 1 < end ? point + 1 : begin).data()}
          .run(block.run.call);
    }
  }

  void transform_outputs(const Block& block, int64_t begin, int64_t end) const {
    const Image& image = geometry_.output;
    const ConvRun& run = block.run;
    const Finish finish = run.epilogue.finish(run.call);
    int64_t left = corner_of(block.first + begin).x;  // Where the chain has yet to run.
    for (int64_t i = begin; i < end; ++i) {
      const auto [n, y, x] = corner_of(block.first + i);
      if (!winograd_output(tile_at(image, y, x), block.outputs + i * tile_stride(image),
                           run.output + n * image.size(), finish.at(n * image.size(), 0)))
        block.is_finite = false;
      const int64_t right = std::min(x + conv_.tile(), image.width);
      if (!run.epilogue.has_chain() || (right < image.width && i + 1 < end)) continue;
      for (int64_t line = y; line < std::min(y + conv_.tile(), image.height); ++line) {
        const int64_t offset = n * image.size() + line * image.row_size() + left * image.channels;
        run.epilogue.run_chain(run.call, run.output + offset, image.channels, offset, 0,
                               right - left, image.channels);
      }
      left = 0;
    }
  }

  const WinogradConv& conv_;
  Passes passes_;
  int64_t tile_rows_, tile_columns_, tiles_;
  int64_t workers_;  // That take whole blocks; with one, the threads share each step of a block.
  int64_t block_tiles_;
};

}  // namespace

std::unique_ptr<ConvPlan> WinogradConv::plan(const Geometry& geometry, size_t threads) const {
  return std::make_unique<WinogradPlan>(*this, geometry, static_cast<int64_t>(threads));
}

}  // namespace graft::simd
