// One element-wise operation on a block of rows, and the conversions to and from floats.
#include <cmath>

#include "common/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/elementwise.cpp"
#include <hwy/foreach_target.h>

// It must follow foreach_target.h.
#include <hwy/contrib/math/math-inl.h>

#include "vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::simd::HWY_NAMESPACE {
namespace {

// Highway's Log is right only for positive, finite numbers.
HWY_INLINE Vec logarithm(Vec x) {
  using Limits = std::numeric_limits<float>;
  const Vec unusual = hn::IfThenElse(x < splat(0), splat(Limits::quiet_NaN()),
                                     hn::IfThenElse(x == splat(0), splat(-Limits::infinity()), x));
  return hn::IfThenElse(hn::And(x > splat(0), x < splat(Limits::infinity())), hn::Log(d, x),
                        unusual);
}

// log(1 + e^x) = max(x, 0) + log(1 + e^-|x|), which cannot overflow.
HWY_INLINE Vec soft_plus(Vec x) {
  return at_least(x, splat(0)) + hn::Log1p(d, exp(hn::Neg(hn::Abs(x))));
}

// Highway's Expm1 converts to an integer, so it must not see a NaN.
HWY_INLINE Vec elu(Vec x, float alpha) {
  const auto is_negative = x < splat(0);
  const Vec bounded = at_least(hn::IfThenElseZero(is_negative, x), splat(-80));
  return hn::IfThenElse(is_negative, splat(alpha) * hn::Expm1(d, bounded), x);
}

// Highway's Sin and Cos are right only up to 39000.
template <bool IsSine>
HWY_INLINE Vec wave(Vec x) {
  if (hn::AllTrue(d, hn::Abs(x) < splat(39000))) return IsSine ? hn::Sin(d, x) : hn::Cos(d, x);
  std::array<float, lanes> angles;
  store(x, angles.data());
  for (float& angle : angles) angle = IsSine ? std::sin(angle) : std::cos(angle);
  return load(angles.data());
}

HWY_INLINE Vec truth(hn::Mask<hn::ScalableTag<float>> mask) {
  return hn::IfThenElseZero(mask, splat(1));
}

template <Opcode Code>
HWY_INLINE Vec compute(Vec x, Vec y, float alpha, float beta) {
  using enum Opcode;
  switch (Code) {
    case add: return x + y;
    case subtract: return x - y;
    case multiply: return x * y;
    case divide: return x / y;
    case min: return smaller(x, y);
    case max: return larger(x, y);
    case prelu: return hn::IfThenElse(x < splat(0), x * y, x);
    case less: return truth(x < y);
    case less_or_equal: return truth(x <= y);
    case greater: return truth(x > y);
    case greater_or_equal: return truth(x >= y);
    case equal: return truth(x == y);
    case copy: return x;
    case is_zero: return truth(x == splat(0));
    case is_nan: return truth(hn::IsNaN(x));
    case is_infinite: return truth(hn::IsInf(x));
    case floor: return hn::Floor(x);
    case ceil: return hn::Ceil(x);
    case round: return hn::Round(x);
    case sign: return hn::IfThenElse(hn::Abs(x) > splat(0), hn::CopySign(splat(1), x), x);
    case cube: return x * x * x;
    case sin: return wave<true>(x);
    case cos: return wave<false>(x);
    case atan: return hn::Atan(d, x);
    case softsign: return x / (splat(1) + hn::Abs(x));
    case negate: return hn::Neg(x);
    case abs: return hn::Abs(x);
    case sqrt: return hn::Sqrt(x);
    case reciprocal: return splat(1) / x;
    case exp: return HWY_NAMESPACE::exp(x);
    case erf: return HWY_NAMESPACE::erf(x);
    case tanh: return HWY_NAMESPACE::tanh(x);
    case sigmoid: return HWY_NAMESPACE::sigmoid(x);
    case gelu: return HWY_NAMESPACE::gelu(x);
    case gelu_tanh: return HWY_NAMESPACE::gelu_tanh(x);
    case hard_swish: return HWY_NAMESPACE::hard_swish(x);
    case log: return logarithm(x);
    case softplus: return soft_plus(x);
    case mish: return x * HWY_NAMESPACE::tanh(soft_plus(x));
    case threshold: return hn::IfThenElseZero(x > splat(alpha), x);
    case selu: return splat(beta) * elu(x, alpha);
    case celu: return splat(alpha) * elu(x / splat(alpha), 1);
    case clamp: return HWY_NAMESPACE::clamp(x, alpha, beta);
    case leaky_relu: return hn::IfThenElse(x < splat(0), x * splat(alpha), x);
    case hard_sigmoid: return HWY_NAMESPACE::hard_sigmoid(x, alpha, beta);
    case swish: return damped(x, x * splat(-log2_e * alpha));
  }
  return x;
}

template <Opcode Code>
void apply(const Operation& operation, const Rows& a, const Rows& b, float* output,
           int64_t output_stride, int64_t rows, int64_t columns) {
  constexpr bool is_binary = Code <= Opcode::prelu;
  const float alpha = operation.alpha;
  const float beta = operation.beta;
  const float* x = a.data;
  const float* y = b.data;
  const auto apply_rows = [&](auto x_repeats, auto y_repeats) GRAFT_INLINE_LAMBDA {
    for (; rows > 0; --rows, x += a.stride, y += b.stride, output += output_stride) {
      const Vec same_x = splat(*x), same_y = splat(is_binary ? *y : 0);
      for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
        const Vec first = x_repeats ? same_x : load(x + i, count);
        const Vec second = !is_binary ? first : y_repeats ? same_y : load(y + i, count);
        store(compute<Code>(first, second, alpha, beta), output + i, count);
      });
    }
  };
  if (columns == 0) return;
  // The choices would cost more than these operations do.
  if constexpr (is_binary) {
    if (a.step != 0 && b.step != 0) return apply_rows(std::false_type(), std::false_type());
    if (a.step != 0) return apply_rows(std::false_type(), std::true_type());
  }
  apply_rows(a.step == 0, b.step == 0);
}

template <size_t... Code>
constexpr auto operation_table(std::index_sequence<Code...> /*codes*/) {
  return std::array{apply<static_cast<Opcode>(Code)>...};
}

}  // namespace

void apply_operation(const Operation& operation, const Rows& a, const Rows& b, float* output,
                     int64_t output_stride, int64_t rows, int64_t columns) {
  static constexpr auto functions =
      operation_table(std::make_index_sequence<static_cast<size_t>(Opcode::swish) + 1>());
  functions[static_cast<size_t>(operation.code)](operation, a, b, output, output_stride, rows,
                                                 columns);
}

void select_rows(const Rows& condition, const Rows& yes, const Rows& no, float* output,
                 int64_t output_stride, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, output += output_stride) {
    for_vectors(columns, [=](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
      store(hn::IfThenElse(read(condition, row, i, count) == splat(0), read(no, row, i, count),
                           read(yes, row, i, count)),
            output + i, count);
    });
  }
}

// Without the processor's help, Highway's float16 knows neither infinity nor rounding.
constexpr bool converts_halves = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;
constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> halves;
constexpr hn::Rebind<uint8_t, hn::ScalableTag<float>> bytes;
constexpr hn::Rebind<int32_t, hn::ScalableTag<float>> integers;

void convert_to_floats(DType dtype, const void* input, int64_t count, float* output) {
  int64_t i = 0;
  if (dtype == DType::f16 && converts_halves) {
    for (const auto* from = static_cast<const hwy::float16_t*>(input); i + lanes <= count;
         i += lanes)
      store(hn::PromoteTo(d, hn::LoadU(halves, from + i)), output + i);
  } else if (dtype == DType::boolean || dtype == DType::u8) {
    const Vec largest = splat(dtype == DType::u8 ? 255 : 1);
    for (const auto* from = static_cast<const uint8_t*>(input); i + lanes <= count; i += lanes)
      store(hn::Min(hn::ConvertTo(d, hn::PromoteTo(integers, hn::LoadU(bytes, from + i))), largest),
            output + i);
  }
  if (i == count) return;
  const void* rest = static_cast<const std::byte*>(input) + i * size_of(dtype);
  Converter(dtype, DType::f32)(rest, 1, output + i, count - i);
}

void convert_from_floats(const float* input, int64_t count, DType dtype, void* output) {
  int64_t i = 0;
  if (dtype == DType::f16 && converts_halves) {
    for (auto* to = static_cast<hwy::float16_t*>(output); i + lanes <= count; i += lanes)
      hn::StoreU(hn::DemoteTo(halves, load(input + i)), halves, to + i);
  } else if (dtype == DType::boolean) {
    for (auto* to = static_cast<uint8_t*>(output); i + lanes <= count; i += lanes) {
      const auto is_zero = hn::RebindMask(integers, load(input + i) == splat(0));
      hn::StoreU(hn::DemoteTo(bytes, hn::IfThenZeroElse(is_zero, hn::Set(integers, 1))), bytes,
                 to + i);
    }
  }
  if (i == count) return;
  void* rest = static_cast<std::byte*>(output) + i * size_of(dtype);
  Converter(DType::f32, dtype)(input + i, 1, rest, count - i);
}

}  // namespace graft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::simd {

HWY_EXPORT(apply_operation);
HWY_EXPORT(select_rows);
HWY_EXPORT(convert_to_floats);
HWY_EXPORT(convert_from_floats);

void apply_operation(const Operation& operation, const Rows& a, const Rows& b, float* output,
                     int64_t output_stride, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(apply_operation)(operation, a, b, output, output_stride, rows, columns);
}
void select_rows(const Rows& condition, const Rows& yes, const Rows& no, float* output,
                 int64_t output_stride, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(select_rows)(condition, yes, no, output, output_stride, rows, columns);
}
void convert_to_floats(DType dtype, const void* input, int64_t count, float* output) {
  HWY_DYNAMIC_DISPATCH(convert_to_floats)(dtype, input, count, output);
}
void convert_from_floats(const float* input, int64_t count, DType dtype, void* output) {
  HWY_DYNAMIC_DISPATCH(convert_from_floats)(input, count, dtype, output);
}

}  // namespace graft::simd
#endif
