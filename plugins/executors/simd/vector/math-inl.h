// What the routines share: partial vectors, elementary functions and Finish.
// Highway includes this once for each target.
#if defined(GRAFT_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_SIMD_MATH_INL_H
#undef GRAFT_SIMD_MATH_INL_H
#else
#define GRAFT_SIMD_MATH_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "vector/routines.h"

#ifndef GRAFT_UNROLL
// Tiles stay in registers only if every loop over them is unrolled.
#define GRAFT_UNROLL _Pragma("GCC unroll 36")
#define GRAFT_INLINE_LAMBDA __attribute__((always_inline))
#endif

HWY_BEFORE_NAMESPACE();
namespace graft::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
inline constexpr hn::ScalableTag<float> d;
using Vec = hn::Vec<hn::ScalableTag<float>>;
inline constexpr int64_t lanes = hn::MaxLanes(d);
inline constexpr bool has_32_registers =
    (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) || HWY_ARCH_ARM_A64;

HWY_INLINE Vec splat(float value) { return hn::Set(d, value); }
// A weight may lie unaligned in its file, so plain code must copy it as bytes.
HWY_INLINE Vec load(const float* from) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  std::array<float, lanes> aligned;
  std::memcpy(aligned.data(), static_cast<const void*>(from), sizeof(aligned));
  return hn::LoadU(d, aligned.data());
#else
  return hn::LoadU(d, from);
#endif
}
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, d, to); }

// Up to `count` elements; the other lanes are zero. Highway doubts that AVX2's masks prevent
// faults, but compilers rely on that, and a copy takes several times as long.
HWY_INLINE Vec load(const float* from, int64_t count) {
  if (count >= lanes) return load(from);
#if HWY_MEM_OPS_MIGHT_FAULT && HWY_TARGET != HWY_AVX2
  std::array<float, lanes> padded{};
  std::memcpy(padded.data(), static_cast<const void*>(from), count * sizeof(float));
  return load(padded.data());
#else
  return hn::MaskedLoad(hn::FirstN(d, count), d, from);
#endif
}

HWY_INLINE void store(Vec value, float* to, int64_t count) {
  if (count >= lanes) return store(value, to);
#if HWY_MEM_OPS_MIGHT_FAULT && HWY_TARGET != HWY_AVX2
  std::array<float, lanes> padded{};
  store(value, padded.data());
  std::copy_n(padded.data(), count, to);
#else
  hn::BlendedStore(value, hn::FirstN(d, count), d, to);
#endif
}

// Calls `body(i, count)` for each vector of a row. For whole ones, `count` is a constant.
template <class Body>
HWY_INLINE void for_vectors(int64_t length, const Body& body) {
  int64_t i = 0;
  for (; i + lanes <= length; i += lanes) body(i, lanes);
  if (i < length) body(i, length - i);
}

HWY_INLINE Vec first_lanes(Vec value, int64_t count, float rest) {
  return count >= lanes ? value : hn::IfThenElse(hn::FirstN(d, count), value, splat(rest));
}

HWY_INLINE Vec read(const Rows& rows, int64_t row, int64_t i, int64_t count) {
  const float* data = rows.data + row * rows.stride;
  return rows.step == 0 ? splat(*data) : load(data + i, count);
}

HWY_INLINE float sum_of(Vec value) { return hn::GetLane(hn::SumOfLanes(d, value)); }

// These keep a NaN in `x`. On x86, min and max return their second operand for one.
HWY_INLINE Vec at_least(Vec x, Vec low) {
  return HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 ? hn::Max(low, x) : hn::IfThenElse(x < low, low, x);
}
HWY_INLINE Vec at_most(Vec x, Vec high) {
  return HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 ? hn::Min(high, x)
                                                : hn::IfThenElse(x > high, high, x);
}
HWY_INLINE Vec clamp(Vec x, float low, float high) {
  return at_most(at_least(x, splat(low)), splat(high));
}
// A NaN in either wins.
HWY_INLINE Vec larger(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }
HWY_INLINE Vec smaller(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }

// Coefficients from the constant term up. Taking two at a time halves the chain of dependent steps.
HWY_INLINE Vec polynomial(Vec /*x*/, float only) { return splat(only); }
template <class... Higher>
HWY_INLINE Vec polynomial(Vec x, float lowest, float next, Higher... higher) {
  const Vec line = hn::MulAdd(splat(next), x, splat(lowest));
  if constexpr (sizeof...(higher) == 0) {
    return line;
  } else {
    return hn::MulAdd(polynomial(x, higher...), x * x, line);
  }
}

// e^x = 2^n e^r with |r| <= ln(2)/2. Results that would be subnormal are zero.
HWY_INLINE Vec exp(Vec x) {
  const hn::RebindToSigned<decltype(d)> integers;
  const Vec bounded = clamp(x, -87.0F, 88.8F);
  // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits.
  const Vec shifted = hn::MulAdd(bounded, splat(1.44269504F), splat(12582912.0F + 126));
  const Vec n = shifted - splat(12582912.0F + 126);
  const Vec r =
      hn::NegMulAdd(n, splat(-2.12194440e-4F), hn::NegMulAdd(n, splat(0.693359375F), bounded));
  // The factor 2 stands in the polynomial, so that 2^(n-1) stays finite.
  const Vec half_power = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(integers, shifted)));
  return polynomial(r, 2.0F, 2.0F, 1.0F, 2.0F / 6, 2.0F / 24, 2.0F / 120, 2.0F / 720) * half_power;
}

// 2^x, for x up to 129. It is cheaper than exp, and enough where only large results must be exact.
HWY_INLINE Vec exp2(Vec x) {
  const hn::RebindToSigned<decltype(d)> integers;
  const Vec bounded = at_least(x, splat(-126.0F));
  const Vec shifted = bounded + splat(12582912.0F + 126);
  const Vec r = bounded - (shifted - splat(12582912.0F + 126));
  const Vec half_power = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(integers, shifted)));
  return polynomial(r, 2.0F, 1.38629396F, 0.48044484F, 0.111014675F, 0.019343036F, 0.00265294846F) *
         half_power;
}

inline constexpr float log2_e = 1.44269504F;

// x / (1 + 2^power)
HWY_INLINE Vec damped(Vec x, Vec power) {
  return x / (splat(1) + exp2(at_most(power, splat(129))));
}

HWY_INLINE Vec sigmoid(Vec x) { return damped(splat(1), x * splat(-log2_e)); }

// A minimax fit, within 4e-7 of the value. At the bounds it rounds to 1.
HWY_INLINE Vec tanh(Vec x) {
  const Vec bounded = clamp(x, -9, 9);
  const Vec square = bounded * bounded;
  const Vec above =
      polynomial(square, 1.0F, 0.133839801F, 3.49899614e-3F, 2.0661264e-5F, 1.34198253e-8F);
  const Vec below =
      polynomial(square, 1.0F, 0.46717301F, 2.58902069e-2F, 3.29103845e-4F, 7.80473044e-7F);
  return clamp(bounded * above / below, -1, 1);
}

// The normal distribution's mass beyond x >= 0, within 1e-7. The exponent is a minimax fit.
HWY_INLINE Vec normal_tail(Vec x) {
  return exp2(polynomial(at_most(x, splat(12)), -1.0F, -1.15110604F, -0.459198281F, -0.0525336156F,
                         0.00712686908F, -0.000191706854F, -0.00016129235F, 3.37374804e-05F,
                         -2.33491904e-06F));
}

// Near zero the closed form cancels, so the Taylor series takes over.
HWY_INLINE Vec erf(Vec x) {
  const Vec series = x * splat(1.12837917F) *
                     polynomial(x * x, 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216);
  const Vec closed = hn::CopySign(
      hn::NegMulAdd(splat(2), normal_tail(hn::Abs(x) * splat(1.41421356F)), splat(1)), x);
  return hn::IfThenElse(hn::Abs(x) < splat(0.4F), series, closed);
}

HWY_INLINE Vec gelu(Vec x) {
  const Vec tail = normal_tail(hn::Abs(x));
  return x * hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

// (1 + tanh(u)) / 2 = sigmoid(2u)
HWY_INLINE Vec gelu_tanh(Vec x) {
  constexpr float factor = -1.59576912F * log2_e;
  return damped(x, x * polynomial(x * x, factor, factor * 0.044715F));
}

HWY_INLINE Vec hard_sigmoid(Vec x, float alpha, float beta) {
  return clamp(hn::MulAdd(x, splat(alpha), splat(beta)), 0, 1);
}

HWY_INLINE Vec hard_swish(Vec x) { return x * hard_sigmoid(x, 1.0F / 6, 0.5F); }

// The part of a Finish after the residual.
template <size_t Count>
HWY_INLINE void activate(std::array<Vec, Count>& sums, const Finish& finish) {
  if (finish.activation == Finish::Activation::clamp) {
    GRAFT_UNROLL for (Vec& sum : sums) sum = clamp(sum, finish.low, finish.high);
  } else if (finish.activation == Finish::Activation::hard_swish) {
    GRAFT_UNROLL for (Vec& sum : sums) sum = hard_swish(sum);
  }
  if (finish.is_scaled) {
    GRAFT_UNROLL for (Vec& sum : sums) sum =
        hn::MulAdd(sum, splat(finish.scale), splat(finish.shift));
  }
}

// Finishes and stores `count` channels of up to `pixels` neighbours, whose sums include the bias.
template <size_t Count>
HWY_INLINE void finish_pixels(std::array<Vec, Count>& sums, const Finish& finish, float* output,
                              int64_t offset, int64_t stride, int64_t pixels, int64_t count) {
  constexpr auto most = static_cast<int64_t>(Count);
  if (finish.residual) {
    GRAFT_UNROLL for (int64_t i = 0; i < most; ++i) if (i < pixels) sums[i] +=
        load(finish.residual + offset + i * stride, count);
  }
  activate(sums, finish);
  GRAFT_UNROLL for (int64_t i = 0; i < most; ++i) if (i < pixels)
      store(sums[i], output + offset + i * stride, count);
}

HWY_INLINE Vec bias_of(const Finish& finish, int64_t column) {
  return finish.bias ? load(finish.bias + column) : hn::Zero(d);
}

}  // namespace graft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
