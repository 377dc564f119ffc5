#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/narrow_weights.cpp"
#include "vector/narrow_weights.h"

#include <hwy/foreach_target.h>

#include "vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::simd::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<hn::ScalableTag<float>> integers;
constexpr hn::RebindToUnsigned<hn::ScalableTag<float>> words;
constexpr int64_t ahead = 1024;  // Of the words: far enough for memory's latency.

// The level at this place in each word, times 1 / place_factor.
template <int Bits>
HWY_INLINE Vec level_in_place(Vec word, int place) {
  const auto bits = hn::BitCast(words, word);
  const auto level = (place + 1) * Bits == 32
                         ? hn::ShiftRight<32 - Bits>(bits)
                         : hn::And(bits, hn::Set(words, ((1U << Bits) - 1) << place * Bits));
  return hn::ConvertTo(d, hn::BitCast(integers, level));
}

template <int Bits>
HWY_INLINE Vec zero_point_at(const NarrowPanel& panel, int64_t offset) {
  return panel.zero_points ? load(panel.zero_points + offset) : splat(1 << (Bits - 1));
}

template <int Bits>
void widen(const NarrowPanel& panel, int64_t first, int64_t end, float* weights) {
  constexpr int places = 32 / Bits;
  const int64_t width = panel.width;
  const int64_t rows = panel.block / places;
  const float* row = panel.words + first * rows * width;
  for (int64_t block = first; block < end; ++block) {
    for (int64_t r = 0; r < rows; ++r, row += width, weights += places * width) {
      for (int64_t n = 0; n < width; n += lanes) {
        const Vec scale = load(panel.scales + block * width + n);
        const Vec zero_point = zero_point_at<Bits>(panel, block * width + n);
        const Vec word = load(row + n);
        __builtin_prefetch(row + n + 2 * ahead, 0, 2);
        GRAFT_UNROLL for (int i = 0; i < places; ++i) store(
            hn::MulSub(level_in_place<Bits>(word, i), splat(place_factor(i, Bits)), zero_point) *
                scale,
            weights + i * width + n);
      }
    }
  }
}

template <int Bits, int Width>
bool weigh(const NarrowPanel& panel, const float* placed, std::span<const float> sums,
           int64_t columns, float* output) {
  constexpr int places = 32 / Bits;
  constexpr int64_t width = Width * lanes;
  const int64_t rows = panel.block / places;
  const float* row = panel.words;
  std::array<Vec, Width> totals;
  GRAFT_UNROLL for (Vec& total : totals) total = splat(0);
  for (int64_t block = 0; block < std::ssize(sums); ++block) {
    // Two sets of sums hide the latency of a multiply-add.
    std::array<Vec, Width> even, odd;
    GRAFT_UNROLL for (int v = 0; v < Width; ++v) {
      even[v] = zero_point_at<Bits>(panel, block * width + v * lanes) * splat(-sums[block]);
      odd[v] = splat(0);
      __builtin_prefetch(panel.scales + block * width + v * lanes + ahead / 4);
    }
    for (int64_t r = 0; r < rows; ++r, row += width, placed += places) {
      GRAFT_UNROLL for (int i = 0; i < width; i += 16) __builtin_prefetch(row + ahead + i);
      GRAFT_UNROLL for (int i = 0; i < places; ++i) {
        auto& part = i % 2 == 0 ? even : odd;
        GRAFT_UNROLL for (int v = 0; v < Width; ++v) part[v] =
            hn::MulAdd(level_in_place<Bits>(load(row + v * lanes), i), splat(placed[i]), part[v]);
      }
    }
    GRAFT_UNROLL for (int v = 0; v < Width; ++v) totals[v] =
        hn::MulAdd(even[v] + odd[v], load(panel.scales + block * width + v * lanes), totals[v]);
  }
  bool is_finite = true;
  GRAFT_UNROLL for (int v = 0; v < Width; ++v) {
    store(totals[v], output + v * lanes, columns - v * lanes);
    is_finite = is_finite && hn::AllTrue(d, hn::IsFinite(totals[v]));
  }
  return is_finite;
}

template <class Body>
HWY_INLINE auto with_bits(int64_t bits, const Body& body) {
  if (bits == 2) return body(std::integral_constant<int, 2>());
  if (bits == 4) return body(std::integral_constant<int, 4>());
  return body(std::integral_constant<int, 8>());
}

}  // namespace

void widen_blocks(const NarrowPanel& given, int64_t first, int64_t end, float* weights) {
  const NarrowPanel panel = given;  // Which the compiler knows that no store changes.
  with_bits(panel.bits, [&](auto bits) { widen<bits>(panel, first, end, weights); });
}

bool weigh_levels(const NarrowPanel& panel, const float* placed, std::span<const float> sums,
                  int64_t columns, float* output) {
  return with_bits(panel.bits, [&](auto bits) {
    constexpr std::array by_width{weigh<bits, 1>, weigh<bits, 2>, weigh<bits, 3>};
    return by_width.at(panel.width / lanes - 1)(panel, placed, sums, columns, output);
  });
}

}  // namespace graft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::simd {

HWY_EXPORT(widen_blocks);
HWY_EXPORT(weigh_levels);

void widen_blocks(const NarrowPanel& panel, int64_t first, int64_t end, float* weights) {
  HWY_DYNAMIC_DISPATCH(widen_blocks)(panel, first, end, weights);
}
bool weigh_levels(const NarrowPanel& panel, const float* placed, std::span<const float> sums,
                  int64_t columns, float* output) {
  return HWY_DYNAMIC_DISPATCH(weigh_levels)(panel, placed, sums, columns, output);
}

}  // namespace graft::simd
#endif
