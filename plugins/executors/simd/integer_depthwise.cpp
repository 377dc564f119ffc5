// ConvInteger with one input and one output channel in each group. Four rows of a window are
// interleaved, so that each lane multiplies a column of taps at once.
#include "integer_method.h"

namespace graft::simd {
namespace {

constexpr int64_t strip_words = 6 << 10;  // A strip and its sums stay in the first cache.

struct PackedTaps {
  PackedTaps(const ByteFilter& filter, WeightPool& pool)
      : stride(round_up(filter.outputs, current_target().lanes)) {
    const int64_t width = filter.kernel.back();
    const int64_t height = filter.taps / width;
    std::vector<int32_t> sums(stride);
    std::vector<int8_t> bytes;
    for (int64_t top = 0; top < height; top += quad) {
      for (int64_t x = 0; x < width; ++x) {
        std::vector<int32_t> rest(stride * quad);
        for (int64_t y = top; y < std::min(top + quad, height); ++y)
          for (int64_t c = 0; c < filter.outputs; ++c)
            sums[c] += rest[c * quad + y - top] =
                filter.at(c, 0, y * width + x) - filter.zero_points[c];
        // A weight less its zero point may not fit a byte; it then takes several terms.
        while (std::ranges::any_of(rest, [](int32_t weight) { return weight != 0; })) {
          terms.push_back({top / quad, x});
          for (int32_t& weight : rest) weight -= bytes.emplace_back(std::clamp(weight, -128, 127));
        }
      }
    }
    memory = pool.allocate(stride * (1 + std::ssize(terms)));
    std::ranges::copy(sums, totals());
    std::ranges::copy(bytes, reinterpret_cast<int8_t*>(totals() + stride));
  }

  int32_t* totals() const { return reinterpret_cast<int32_t*>(memory.get()); }

  struct Term {
    int64_t plane, x;
  };
  int64_t stride;
  std::vector<Term> terms;
  Floats memory;  // The channels' totals, and then [term][channel][quad].
};

class DepthwiseBytes {
 public:
  DepthwiseBytes(const PackedTaps& weights, const Geometry& geometry)
      : weights_(weights), geometry_(geometry), planes_(divide_up(geometry.y.kernel, quad)) {
    const auto& [from, to, y, x] = geometry;
    const int64_t most = std::max<int64_t>(strip_words / planes_ / x.stride / from.channels, 1);
    strip_ = round_up(divide_up(to.width, divide_up(to.width, most)), depthwise_pixels);
    plane_words_ =
        round_up(product(Sizes{span_of(std::min(strip_, to.width)), from.channels}), line_floats);
    for (const auto [plane, tap] : weights.terms)
      offsets_.push_back(plane * plane_words_ + tap * x.dilation * from.channels);
  }

  // The planes, a row of zero points, and the sums.
  int64_t worker_words() const {
    return product(Sizes{planes_ + 1, plane_words_}) +
           round_up(strip_ * weights_.stride, line_floats);
  }

  void operator()(const IntegerRun& run) const {
    const Image& to = geometry_.output;
    const int64_t cost = to.batch * to.size() * (std::ssize(offsets_) + element_cost);
    share(run.call, to.batch * to.height, cost, [&](int64_t row, int64_t end, size_t worker) {
      int32_t* planes = run.call.scratch<int32_t>() + worker * worker_words();
      auto* border = reinterpret_cast<uint8_t*>(planes + planes_ * plane_words_);
      auto* sums = reinterpret_cast<float*>(planes + (planes_ + 1) * plane_words_);
      std::fill_n(border, plane_words_, run.grid.zero_point ^ run.grid.flip);
      for (; row < end; ++row) {
        for (int64_t x = 0; x < to.width; x += strip_) {
          const int64_t pixels = std::min(strip_, to.width - x);
          interleave(run, row, x, pixels, border, planes);
          multiply_depthwise(
              {planes, offsets_, weights_.totals(), weights_.stride, pixels,
               geometry_.x.stride * to.channels, run.grid.zero_point, run.epilogue.takes_floats()},
              sums);
          run.epilogue.run(run.call,
                           {sums, weights_.stride, row * to.width + x, pixels, 0, to.channels});
        }
      }
    });
  }

 private:
  // The input pixels under this many windows.
  int64_t span_of(int64_t pixels) const {
    return (pixels - 1) * geometry_.x.stride + (geometry_.x.kernel - 1) * geometry_.x.dilation + 1;
  }

  void interleave(const IntegerRun& run, int64_t row, int64_t x, int64_t pixels,
                  const uint8_t* border, int32_t* planes) const {
    const Image& from = geometry_.input;
    const int64_t span = span_of(pixels);
    const int64_t origin = x * geometry_.x.stride - geometry_.x.pad_begin;
    const int64_t left = std::clamp<int64_t>(-origin, 0, span);
    const int64_t right = std::clamp(from.width - origin, left, span);
    const Taps taps(geometry_.y, row % geometry_.output.height);
    const int64_t corner =
        row / geometry_.output.height * from.size() + (origin + left) * from.channels;
    for (int64_t tap = 0; tap < geometry_.y.kernel; planes += plane_words_) {
      std::array<const uint8_t*, quad> rows;
      for (const uint8_t*& start : rows) {
        const int64_t y = taps.origin + tap * geometry_.y.dilation;
        start =
            tap >= taps.first && tap < taps.end ? run.input + corner + y * from.row_size() : border;
        ++tap;
      }
      const auto fill = [&](int64_t first, int64_t end) {
        std::memset(planes + first * from.channels, run.grid.zero_point,
                    (end - first) * from.channels * quad);
      };
      fill(0, left);
      interleave_bytes(rows, (right - left) * from.channels, run.grid.flip,
                       planes + left * from.channels);
      fill(right, span);
    }
  }

  const PackedTaps& weights_;
  Geometry geometry_;
  int64_t planes_, plane_words_;
  int64_t strip_;  // In output pixels.
  std::vector<int64_t> offsets_;
};

}  // namespace

IntegerMethod depthwise_integer_method(const ByteFilter& filter, WeightPool& pool) {
  return [weights = PackedTaps(filter, pool)](const Geometry& geometry,
                                              const Preparation& preparation) {
    DepthwiseBytes plan(weights, geometry);
    preparation.need_scratch(
        product(Sizes{static_cast<int64_t>(preparation.threads()), plan.worker_words(), quad}));
    return plan;
  };
}

}  // namespace graft::simd
