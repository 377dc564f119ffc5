// One element-wise operation on a block of rows.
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
    case elu:
      return hn::IfThenElse(x < splat(0),
                            splat(alpha) * hn::Expm1(d, HWY_NAMESPACE::clamp(x, -80, 0)), x);
    case clamp: return HWY_NAMESPACE::clamp(x, alpha, beta);
    case leaky_relu: return hn::IfThenElse(x < splat(0), x * splat(alpha), x);
    case hard_sigmoid: return HWY_NAMESPACE::hard_sigmoid(x, alpha, beta);
    case swish: return x * HWY_NAMESPACE::sigmoid(x * splat(alpha));
  }
  return x;
}

template <Opcode Code>
void apply(const Operation& operation, const Rows& a, const Rows& b, float* output,
           int64_t output_stride, int64_t rows, int64_t columns) {
  constexpr bool is_binary = Code <= Opcode::prelu;
  const float alpha = operation.alpha;
  const float beta = operation.beta;
  const bool x_repeats = a.step == 0;
  const bool y_repeats = b.step == 0;
  const float* x = a.data;
  const float* y = b.data;
  for (; rows > 0; --rows, x += a.stride, y += b.stride, output += output_stride) {
    for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
      const Vec first = x_repeats ? splat(*x) : load(x + i, count);
      const Vec second = !is_binary ? first : y_repeats ? splat(*y) : load(y + i, count);
      store(compute<Code>(first, second, alpha, beta), output + i, count);
    });
  }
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

}  // namespace graft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::simd {

HWY_EXPORT(apply_operation);

void apply_operation(const Operation& operation, const Rows& a, const Rows& b, float* output,
                     int64_t output_stride, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(apply_operation)(operation, a, b, output, output_stride, rows, columns);
}

}  // namespace graft::simd
#endif
