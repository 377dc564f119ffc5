#include "conv_stream.h"

namespace graft::simd {
namespace {

constexpr int64_t band_pixels = 48;  // Enough rows for a product to run near its peak.
constexpr int64_t cache_floats = 96 << 10;

int64_t reach_of(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

}  // namespace

ConvStream::ConvStream(Stage<DirectPlan> before, Stage<DepthwisePlan> depthwise,
                       Stage<DirectPlan> after, size_t threads)
    : before_(before),
      after_(after),
      depthwise_(depthwise),
      threads_(static_cast<int64_t>(threads)) {
  const auto& [from, to, y, x] = depthwise.plan->geometry();
  band_rows_ = divide_up(band_pixels, to.width);
  ring_rows_ = (band_rows_ - 1) * y.stride + reach_of(y);
  padded_floats_ = before.plan ? round_up(before.plan->scratch_floats(), line_floats) : 0;
  ring_floats_ = before.plan ? round_up(ring_rows_ * from.row_size(), line_floats) : 0;
  band_floats_ = after.plan ? round_up(band_rows_ * to.row_size(), line_floats) : 0;
}

// Small images stay in cache anyway, large weights would not, and threads repeat the rows between
// them.
bool ConvStream::pays() const {
  const auto& [from, to, y, x] = depthwise_.plan->geometry();
  const int64_t weights = (before_.plan ? before_.plan->weight_count() : 0) +
                          (after_.plan ? after_.plan->weight_count() : 0);
  const int64_t between = (before_.plan ? from.size() : 0) + to.size();
  return to.batch * between > cache_floats && weights <= cache_floats &&
         (!before_.plan || threads_ == 1 || to.batch * from.height >= 4 * threads_ * reach_of(y));
}

void ConvStream::run(const Call& call, const float* input) const {
  float* scratch = call.scratch<float>();
  if (before_.plan) input = before_.plan->pad({call, *before_.epilogue, input, nullptr, scratch});
  const Image& image = depthwise_.plan->geometry().output;
  call.parallel_for(image.batch * image.height, [&](int64_t row, int64_t end, size_t worker) {
    float* ring = scratch + padded_floats_ + worker * (ring_floats_ + band_floats_);
    for (int64_t image_end = 0; row < end; row = image_end) {
      image_end = std::min(round_up(row + 1, image.height), end);
      run_rows(call, input, row, image_end, ring);
    }
  });
}

// Rows of one image.
void ConvStream::run_rows(const Call& call, const float* input, int64_t row, int64_t end,
                          float* ring) const {
  const Geometry& geometry = depthwise_.plan->geometry();
  const Image& from = geometry.input;
  const Image& to = geometry.output;
  const int64_t image = row / to.height;
  float* const band = ring + ring_floats_;
  float* const output = call.output().data<float>();
  const auto ring_row = [&](int64_t y) { return ring + y % ring_rows_ * from.row_size(); };
  const auto input_row = [&](int64_t y) -> const float* {
    return before_.plan ? ring_row(y) : input + (image * from.height + y) * from.row_size();
  };

  for (int64_t filled = 0; row < end; row += band_rows_) {
    const int64_t count = std::min(band_rows_, end - row);
    const int64_t y = row - image * to.height;
    const int64_t needed =
        std::min(Taps(geometry.y, y + count - 1).origin + reach_of(geometry.y), from.height);
    filled = std::max(filled, Taps(geometry.y, y).origin);
    while (before_.plan && filled < needed) {
      const int64_t rows = std::min(needed, round_up(filled + 1, ring_rows_)) - filled;
      before_.plan
          ->product_for({call, *before_.epilogue, nullptr, ring_row(filled), nullptr}, input,
                        (image * from.height + filled) * from.width, rows * from.width)
          .run(call);
      filled += rows;
    }
    for (int64_t i = 0; i < count; ++i) {
      const int64_t offset = (row + i) * to.row_size();
      float* place = after_.plan ? band + i * to.row_size() : output + offset;
      depthwise_.plan->run_row(call, *depthwise_.epilogue,
                               WindowRows(geometry, y + i, input_row, place), offset);
    }
    if (!after_.plan) continue;
    float* place = output + row * after_.plan->geometry().output.row_size();
    Product product = after_.plan->product_for({call, *after_.epilogue, nullptr, place, nullptr},
                                               band, row * to.width, count * to.width);
    product.left = {band, to.channels};
    product.run(call);
  }
}

}  // namespace graft::simd
