// The routines for float64 and int32.
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/wide.cpp"
#include <hwy/foreach_target.h>

#include "vector/math-inl.h"

// It must follow foreach_target.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace graft::simd::HWY_NAMESPACE {
namespace {

// Computes whole panels of `Vectors` vectors from `column` on, and returns the column after them.
template <int Vectors, class D>
int64_t multiply_panels(D tag, const PlainProduct& product, int64_t column) {
  using T = hn::TFromD<D>;
  constexpr int height = 6;
  constexpr int64_t step = hn::MaxLanes(D());
  const int64_t rows = product.rows, depth = product.depth, columns = product.columns;
  for (; column + Vectors * step <= columns; column += Vectors * step) {
    for (int64_t row = 0; row < rows; row += height) {
      std::array<const T*, height> left;  // The last row stands in for those past the end.
      std::array<hn::Vec<D>, size_t{height} * Vectors> sums;
      GRAFT_UNROLL for (int r = 0; r < height; ++r) left[r] =
          static_cast<const T*>(product.left) + std::min(row + r, rows - 1) * depth;
      GRAFT_UNROLL for (auto& sum : sums) sum = hn::Zero(tag);
      for (int64_t k = 0; k < depth; ++k) {
        const T* right = static_cast<const T*>(product.right) + k * columns + column;
        GRAFT_UNROLL for (int i = 0; i < height * Vectors; ++i) {
          const auto a = hn::Set(tag, left[i / Vectors][k]);
          const auto b = hn::LoadU(tag, right + i % Vectors * step);
          if constexpr (std::is_integral_v<T>) {
            sums[i] += a * b;
          } else {
            sums[i] = hn::MulAdd(a, b, sums[i]);
          }
        }
      }
      T* output = static_cast<T*>(product.output) + row * columns + column;
      GRAFT_UNROLL for (int i = 0; i < height * Vectors; ++i) if (row + i / Vectors < rows)
          hn::StoreU(sums[i], tag, output + i / Vectors * columns + i % Vectors * step);
    }
  }
  return column;
}

template <class T>
void multiply_as(const PlainProduct& product) {
  const hn::ScalableTag<T> tag;
  constexpr int widest = has_32_registers ? 4 : 2;
  const int64_t done = multiply_panels<widest>(tag, product, 0);
  multiply_panels<1>(hn::CappedTag<T, 1>(), product, multiply_panels<1>(tag, product, done));
}

}  // namespace

void multiply_plain(const PlainProduct& product) {
  product.dtype == DType::f64 ? multiply_as<double>(product) : multiply_as<uint32_t>(product);
}

void apply_to_doubles(Opcode code, const double* input, int64_t count, double* output) {
  const hn::ScalableTag<double> tag;
  constexpr int64_t step = hn::MaxLanes(tag);
  const auto one_by_one = [&](int64_t i, int64_t end) {
    std::transform(input + i, input + end, output + i, [code](double x) {
      return code == Opcode::tanh ? std::tanh(x) : code == Opcode::sin ? std::sin(x) : std::cos(x);
    });
  };
  int64_t i = 0;
  for (; i + step <= count; i += step) {
    const auto x = hn::LoadU(tag, input + i);
    // Highway's functions hold within this range, and not for NaN.
    if (!hn::AllTrue(tag, hn::Abs(x) < hn::Set(tag, 39000))) {
      one_by_one(i, i + step);
    } else if (code == Opcode::tanh) {
      hn::StoreU(hn::Tanh(tag, x), tag, output + i);
    } else {
      hn::StoreU(code == Opcode::sin ? hn::Sin(tag, x) : hn::Cos(tag, x), tag, output + i);
    }
  }
  one_by_one(i, count);
}

}  // namespace graft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::simd {

HWY_EXPORT(multiply_plain);
HWY_EXPORT(apply_to_doubles);

void multiply_plain(const PlainProduct& product) { HWY_DYNAMIC_DISPATCH(multiply_plain)(product); }
void apply_to_doubles(Opcode code, const double* input, int64_t count, double* output) {
  HWY_DYNAMIC_DISPATCH(apply_to_doubles)(code, input, count, output);
}

}  // namespace graft::simd
#endif
