// Windows over the planes of plain tensors.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/planes.cpp"
#include "vector/planes.h"

#include <hwy/foreach_target.h>

#include "vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::simd::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<hn::ScalableTag<float>> integers;
constexpr int64_t int32_max = std::numeric_limits<int32_t>::max();

template <bool IsMax>
constexpr float neutral = IsMax ? -std::numeric_limits<float>::infinity() : 0;

template <bool IsMax>
HWY_INLINE Vec combine(Vec total, Vec term) {
  return IsMax ? larger(total, term) : total + term;
}

// The lanes lie along the inner axes.
template <bool IsMax>
void pool_across(const PooledAxis& axis, int64_t slabs, const float* input, float* output) {
  const int64_t inner = axis.inner;
  const int64_t step = axis.window.dilation * inner;
  for (; slabs > 0; --slabs, input += axis.window.input * inner) {
    for (int64_t y = 0; y < axis.window.output; ++y, output += inner) {
      const auto [first, taps] = axis.reach[y];
      const float* row = input + first * inner;
      const Vec scale = splat(IsMax ? 1 : axis.scales[y]);
      for_vectors(inner, [&, taps = taps](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
        Vec total = taps > 0 ? load(row + i, count) : splat(neutral<IsMax>);
        for (int64_t tap = 1; tap < taps; ++tap)
          total = combine<IsMax>(total, load(row + tap * step + i, count));
        store(IsMax ? total : total * scale, output + i, count);
      });
    }
  }
}

// A stride of 0 stands for any. `columns` count from `first`, or from 0 if that is in the padding.
template <int Stride>
HWY_INLINE Vec load_strided(const float* row, int64_t first, hn::Vec<decltype(integers)> columns) {
  if constexpr (Stride == 1 || lanes == 1) return load(row + first);
#if HWY_TARGET != HWY_SCALAR
  if constexpr (Stride == 2) return hn::ConcatEven(d, load(row + first + lanes), load(row + first));
#endif
  return hn::GatherIndex(d, row + std::max<int64_t>(first, 0), columns);
}

// The lanes lie along the pooled axis, and several rows share each tap's mask.
template <bool IsMax, int Stride, size_t Rows>
HWY_INLINE void pool_rows(const WindowAxis& window, const float* scales, const float* input,
                          float* output) {
  const auto offsets = hn::Iota(integers, 0) * hn::Set(integers, window.stride);
  for (int64_t x = 0; x < window.output; x += lanes) {
    std::array<Vec, Rows> totals;
    GRAFT_UNROLL for (Vec& total : totals) total = splat(neutral<IsMax>);
    int64_t first = x * window.stride - window.pad_begin;
    for (int64_t tap = 0; tap < window.kernel && first < window.input;
         ++tap, first += window.dilation) {
      if (first + (lanes - 1) * window.stride < 0) continue;
      const auto columns = offsets + hn::Set(integers, std::min<int64_t>(first, 0));
      const int64_t remaining = std::min(window.input - std::max<int64_t>(first, 0), int32_max);
      const auto inside =
          hn::AndNot(columns < hn::Zero(integers), columns < hn::Set(integers, remaining));
      GRAFT_UNROLL for (size_t r = 0; r < Rows; ++r) {
        const Vec term = load_strided<Stride>(input + r * window.input, first,
                                              hn::IfThenElseZero(inside, columns));
        totals[r] =
            hn::IfThenElse(hn::RebindMask(d, inside), combine<IsMax>(totals[r], term), totals[r]);
      }
    }
    const int64_t count = window.output - x;
    GRAFT_UNROLL for (size_t r = 0; r < Rows; ++r)
        store(IsMax ? totals[r] : totals[r] * load(scales + x, count),
              output + r * window.output + x, count);
  }
}

template <bool IsMax, int Stride>
void pool_along(const PooledAxis& axis, int64_t rows, const float* input, float* output) {
  const WindowAxis window = axis.window;
  for (; rows >= 4; rows -= 4, input += 4 * window.input, output += 4 * window.output)
    pool_rows<IsMax, Stride, 4>(window, axis.scales.data(), input, output);
  for (; rows > 0; --rows, input += window.input, output += window.output)
    pool_rows<IsMax, Stride, 1>(window, axis.scales.data(), input, output);
}

template <bool IsMax>
void pool(const PooledAxis& axis, int64_t slabs, const float* input, float* output) {
  if (!axis.is_last) return pool_across<IsMax>(axis, slabs, input, output);
  if (axis.window.stride == 1) return pool_along<IsMax, 1>(axis, slabs, input, output);
  if (axis.window.stride == 2) return pool_along<IsMax, 2>(axis, slabs, input, output);
  pool_along<IsMax, 0>(axis, slabs, input, output);
}

template <size_t Rows>
HWY_INLINE void filter_rows(const PlaneFilter& filter, const float* input, int64_t pitch,
                            int64_t columns, float* output) {
  for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
    std::array<Vec, Rows> sums;
    GRAFT_UNROLL for (Vec& sum : sums) sum = splat(filter.bias);
    for (size_t tap = 0; tap < filter.offsets.size(); ++tap) {
      const float* from = input + filter.offsets[tap] + i;
      GRAFT_UNROLL for (size_t r = 0; r < Rows; ++r) sums[r] =
          hn::MulAdd(load(from + r * pitch, count), splat(filter.weights[tap]), sums[r]);
    }
    GRAFT_UNROLL for (size_t r = 0; r < Rows; ++r) store(sums[r], output + r * columns + i, count);
  });
}

}  // namespace

void filter_plane(const PlaneFilter& given, const float* input, int64_t pitch, int64_t rows,
                  int64_t columns, float* output) {
  const PlaneFilter filter = given;
  int64_t row = 0;
  for (; row + 8 <= rows; row += 8)
    filter_rows<8>(filter, input + row * pitch, pitch, columns, output + row * columns);
  for (; row < rows; ++row)
    filter_rows<1>(filter, input + row * pitch, pitch, columns, output + row * columns);
}

void pool_axis(const PooledAxis& axis, int64_t slabs, const float* input, float* output) {
  (axis.scales.empty() ? pool<true> : pool<false>)(axis, slabs, input, output);
}

}  // namespace graft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::simd {

HWY_EXPORT(filter_plane);
HWY_EXPORT(pool_axis);

void filter_plane(const PlaneFilter& filter, const float* input, int64_t pitch, int64_t rows,
                  int64_t columns, float* output) {
  HWY_DYNAMIC_DISPATCH(filter_plane)(filter, input, pitch, rows, columns, output);
}
void pool_axis(const PooledAxis& axis, int64_t slabs, const float* input, float* output) {
  HWY_DYNAMIC_DISPATCH(pool_axis)(axis, slabs, input, output);
}

}  // namespace graft::simd
#endif
