// Depthwise convolution and pooling, one output row at a time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/window.cpp"
#include <hwy/foreach_target.h>

#include "vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::simd::HWY_NAMESPACE {
namespace {

constexpr int64_t tile_pixels = 8;

// One vector of channels for up to 8 pixels from `x` on. With a fixed kernel and stride, each input
// is loaded once for all the taps that read it. Only a tile at an edge checks its bounds.
// With groups, each of their inputs in turn is spread over its group's lanes.
template <int Kernel, int Stride, bool AtEdge, bool HasGroups>
HWY_INLINE void depthwise_tile(const WindowRow& window, const float* weights, const Finish& finish,
                               int64_t x, int64_t channel, int64_t count) {
  const int64_t channels = window.channels;
  const int64_t padded = (channels + lanes - 1) / lanes * lanes;
  const int64_t first = x * window.stride - window.pad;
  const auto is_inside = [&](int64_t column) GRAFT_INLINE_LAMBDA {
    return !AtEdge || static_cast<uint64_t>(column) < static_cast<uint64_t>(window.input_width);
  };
  std::array<Vec, tile_pixels> sums;
  GRAFT_UNROLL for (Vec& sum : sums) sum = bias_of(finish, channel);
  weights += channel;
  const hn::RebindToSigned<decltype(d)> integers;
  const int group_bits = HasGroups ? std::countr_zero(static_cast<uint64_t>(window.group)) : 0;
  for (int64_t step = 0; step < window.row_count << group_bits; ++step) {
    const float* row = window.rows[step >> group_bits] + channel;
    const auto sources =
        hn::IndicesFromVec(d, hn::And(hn::Iota(integers, 0), hn::Set(integers, -window.group)) +
                                  hn::Set(integers, step & (window.group - 1)));
    const auto read = [&](int64_t offset) GRAFT_INLINE_LAMBDA {
      const Vec input = load(row + offset, count);
      return HasGroups ? hn::TableLookupLanes(input, sources) : input;
    };
    if constexpr (Kernel > 0) {
      std::array<Vec, Kernel> taps;
      GRAFT_UNROLL for (Vec& tap : taps) tap = load(std::exchange(weights, weights + padded));
      int64_t offset = first * channels;
      GRAFT_UNROLL for (int i = 0; i < (tile_pixels - 1) * Stride + Kernel;
                        ++i, offset += channels) {
        if (!is_inside(first + i)) continue;
        const Vec input = read(offset);
        GRAFT_UNROLL for (int t = 0; t < Kernel; ++t) {
          const int pixel = (i - t) / Stride;
          if (i >= t && (i - t) % Stride == 0 && pixel < tile_pixels)
            sums[pixel] = hn::MulAdd(input, taps[t], sums[pixel]);
        }
      }
    } else {
      for (int64_t t = 0; t < window.kernel; ++t, weights += padded) {
        GRAFT_UNROLL for (int pixel = 0; pixel < tile_pixels; ++pixel) {
          const int64_t column = first + pixel * window.stride + t * window.dilation;
          if (is_inside(column))
            sums[pixel] = hn::MulAdd(read(column * channels), load(weights), sums[pixel]);
        }
      }
    }
  }
  finish_pixels(sums, finish, window.output, x * channels + channel, channels,
                AtEdge ? window.output_width - x : tile_pixels, count);
}

template <int Kernel, int Stride, bool HasGroups = false>
void depthwise(const WindowRow& given, const float* weights, const Finish& given_finish) {
  // Copies, which the compiler knows that no store changes.
  const WindowRow window = given;
  const Finish finish = given_finish;
  const int64_t span = (tile_pixels - 1) * window.stride + (window.kernel - 1) * window.dilation;
  const int64_t whole = window.channels / lanes * lanes;
  for (int64_t x = 0; x < window.output_width; x += tile_pixels) {
    const int64_t first = x * window.stride - window.pad;
    if (first >= 0 && first + span < window.input_width && x + tile_pixels <= window.output_width) {
      for (int64_t c = 0; c < whole; c += lanes)
        depthwise_tile<Kernel, Stride, false, HasGroups>(window, weights, finish, x, c, lanes);
    } else {
      for (int64_t c = 0; c < whole; c += lanes)
        depthwise_tile<Kernel, Stride, true, HasGroups>(window, weights, finish, x, c, lanes);
    }
    if (whole < window.channels)
      depthwise_tile<0, 0, true, HasGroups>(window, weights, finish, x, whole,
                                            window.channels - whole);
  }
}

template <class Combine, class Scale>
HWY_INLINE void pool(const WindowRow& given, float start, const Combine& combine,
                     const Scale& scale) {
  const WindowRow window = given;
  const int64_t step = window.dilation * window.channels;
  for (int64_t x = 0; x < window.output_width; ++x) {
    int64_t first = x * window.stride - window.pad;
    const int64_t end = std::min(first + window.kernel * window.dilation, window.input_width);
    while (first < 0) first += window.dilation;
    const auto pool_vectors = [&]<size_t Count>(std::array<Vec, Count> totals, int64_t c,
                                                int64_t count) GRAFT_INLINE_LAMBDA {
      GRAFT_UNROLL for (Vec& total : totals) total = splat(start);
      for (int64_t r = 0; r < window.row_count; ++r) {
        std::array<Vec, Count> row;
        GRAFT_UNROLL for (Vec& part : row) part = splat(start);
        for (int64_t at = first * window.channels + c; at < end * window.channels; at += step) {
          GRAFT_UNROLL for (size_t i = 0; i < Count; ++i) row[i] =
              combine(row[i], load(window.rows[r] + at + i * lanes, count));
        }
        GRAFT_UNROLL for (size_t i = 0; i < Count; ++i) totals[i] = combine(totals[i], row[i]);
      }
      GRAFT_UNROLL for (size_t i = 0; i < Count; ++i)
          store(scale(totals[i], x), window.output + x * window.channels + c + i * lanes, count);
    };
    // Several vectors share the short loops.
    int64_t c = 0;
    for (; c + 4 * lanes <= window.channels; c += 4 * lanes)
      pool_vectors(std::array<Vec, 4>{}, c, lanes);
    for (; c < window.channels; c += lanes)
      pool_vectors(std::array<Vec, 1>{}, c, window.channels - c);
  }
}

}  // namespace

void depthwise_row(const WindowRow& window, const float* weights, const Finish& finish) {
  const auto is = [&](int64_t kernel, int64_t stride) {
    return window.dilation == 1 && window.kernel == kernel && window.stride == stride;
  };
  if (window.group > 1) {
    if (is(3, 1)) return depthwise<3, 1, true>(window, weights, finish);
    if (is(3, 2)) return depthwise<3, 2, true>(window, weights, finish);
    return depthwise<0, 0, true>(window, weights, finish);
  }
  if (is(3, 1)) return depthwise<3, 1>(window, weights, finish);
  if (is(3, 2)) return depthwise<3, 2>(window, weights, finish);
  if (is(5, 1)) return depthwise<5, 1>(window, weights, finish);
  if (is(5, 2)) return depthwise<5, 2>(window, weights, finish);
  if (is(7, 1)) return depthwise<7, 1>(window, weights, finish);
  depthwise<0, 0>(window, weights, finish);
}

void max_pool_row(const WindowRow& window) {
  pool(
      window, -std::numeric_limits<float>::infinity(), [](Vec a, Vec b) { return larger(a, b); },
      [](Vec total, int64_t) { return total; });
}

void sum_pool_row(const WindowRow& window, const float* scales) {
  pool(
      window, 0, [](Vec a, Vec b) { return a + b; },
      [scales](Vec total, int64_t x) { return total * splat(scales[x]); });
}

}  // namespace graft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::simd {

HWY_EXPORT(depthwise_row);
HWY_EXPORT(max_pool_row);
HWY_EXPORT(sum_pool_row);

void depthwise_row(const WindowRow& window, const float* weights, const Finish& finish) {
  HWY_DYNAMIC_DISPATCH(depthwise_row)(window, weights, finish);
}
void max_pool_row(const WindowRow& window) { HWY_DYNAMIC_DISPATCH(max_pool_row)(window); }
void sum_pool_row(const WindowRow& window, const float* scales) {
  HWY_DYNAMIC_DISPATCH(sum_pool_row)(window, scales);
}

}  // namespace graft::simd
#endif
