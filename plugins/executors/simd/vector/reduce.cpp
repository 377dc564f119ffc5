// Routines that fold rows or columns, and those that normalise rows by such a fold.
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/reduce.cpp"
#include <hwy/foreach_target.h>

#include "vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::simd::HWY_NAMESPACE {
namespace {

template <Fold Kind>
struct Folding {
  static constexpr float infinity = std::numeric_limits<float>::infinity();
  static constexpr float start = Kind == Fold::max ? -infinity : Kind == Fold::min ? infinity : 0;

  static HWY_INLINE Vec term(Vec x) {
    return Kind == Fold::magnitudes ? hn::Abs(x) : Kind == Fold::squares ? x * x : x;
  }
  static HWY_INLINE Vec combine(Vec a, Vec b) {
    return Kind == Fold::max ? larger(a, b) : Kind == Fold::min ? smaller(a, b) : a + b;
  }
  static HWY_INLINE float across(Vec x) {
    if (Kind < Fold::max) return sum_of(x);
    if (!hn::AllFalse(d, hn::IsNaN(x))) return std::numeric_limits<float>::quiet_NaN();
    return hn::GetLane(Kind == Fold::max ? hn::MaxOfLanes(d, x) : hn::MinOfLanes(d, x));
  }
};

template <class Body>
HWY_INLINE void with_folding(Fold fold, const Body& body) {
  switch (fold) {
    case Fold::sum: return body(Folding<Fold::sum>());
    case Fold::magnitudes: return body(Folding<Fold::magnitudes>());
    case Fold::squares: return body(Folding<Fold::squares>());
    case Fold::max: return body(Folding<Fold::max>());
    case Fold::min: return body(Folding<Fold::min>());
  }
}

// The fold of `term(x)` over a row, in several chains so that the steps overlap.
template <class F, class Term>
HWY_INLINE float fold_over(const float* row, int64_t length, const Term& term) {
  Vec total = splat(F::start);
  if (length >= 4 * lanes) {
    std::array<Vec, 4> parts{total, total, total, total};
    for (; length >= 4 * lanes; length -= 4 * lanes) {
      GRAFT_UNROLL for (Vec& part : parts) part =
          F::combine(part, term(load(std::exchange(row, row + lanes))));
    }
    total = F::combine(F::combine(parts[0], parts[1]), F::combine(parts[2], parts[3]));
  }
  for_vectors(length, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
    total = F::combine(total, first_lanes(term(load(row + i, count)), count, F::start));
  });
  return F::across(total);
}

template <class Term>
HWY_INLINE float sum_over(const float* row, int64_t length, const Term& term) {
  return fold_over<Folding<Fold::sum>>(row, length, term);
}

constexpr float nothing = -std::numeric_limits<float>::infinity();

// Rows of one vector each, several at once so that their long chains of steps overlap.
constexpr int64_t short_rows = 4;
HWY_INLINE void softmax_short_rows(const float* input, float* output, int64_t columns) {
  std::array<Vec, short_rows> powers;
  GRAFT_UNROLL for (int64_t r = 0; r < short_rows; ++r) {
    const Vec x = first_lanes(load(input + r * columns, columns), columns, nothing);
    powers[r] = first_lanes(exp2((x - hn::MaxOfLanes(d, x)) * splat(log2_e)), columns, 0);
  }
  GRAFT_UNROLL for (int64_t r = 0; r < short_rows; ++r)
      store(powers[r] / hn::SumOfLanes(d, powers[r]), output + r * columns, columns);
}

}  // namespace

void softmax_rows(const float* input, float* output, int64_t rows, int64_t columns,
                  bool takes_log) {
  for (; !takes_log && columns <= lanes && rows >= short_rows; rows -= short_rows) {
    softmax_short_rows(input, output, columns);
    input += short_rows * columns;
    output += short_rows * columns;
  }
  for (; rows > 0; --rows, input += columns, output += columns) {
    Vec top = splat(nothing);
    for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
      top = hn::Max(top, first_lanes(load(input + i, count), count, nothing));
    });
    top = hn::MaxOfLanes(d, top);
    if (takes_log) {
      // Next to the 1 of a largest element, small powers would be lost.
      const auto is_top = [&](Vec x) { return x - top == splat(0); };
      const float ones =
          sum_over(input, columns, [&](Vec x) { return hn::IfThenElseZero(is_top(x), splat(1)); });
      const float small = sum_over(
          input, columns, [&](Vec x) { return hn::IfThenZeroElse(is_top(x), exp(x - top)); });
      const Vec shift = splat(std::log1p(small + (ones - 1)));
      for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
        store(load(input + i, count) - top - shift, output + i, count);
      });
      continue;
    }
    Vec sum = splat(0);
    for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
      const Vec power = exp2((load(input + i, count) - top) * splat(log2_e));
      sum += first_lanes(power, count, 0);
      store(power, output + i, count);
    });
    const Vec factor = splat(1 / sum_of(sum));
    for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
      store(load(output + i, count) * factor, output + i, count);
    });
  }
}

void normalize_rows(const float* input, float* output, int64_t rows, int64_t columns,
                    const Normalization& given) {
  const Normalization how = given;
  const auto length = static_cast<float>(columns);
  for (int64_t row = 0; row < rows; ++row, input += columns, output += columns) {
    const Vec mean =
        splat(how.centers ? sum_over(input, columns, [](Vec x) { return x; }) / length : 0);
    const float squares = sum_over(input, columns, [&](Vec x) { return (x - mean) * (x - mean); });
    const Vec factor = splat(1 / std::sqrt(squares / length + how.epsilon));
    for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
      const Vec standard = (load(input + i, count) - mean) * factor;
      store(hn::MulAdd(standard, read(how.scale, row, i, count), read(how.bias, row, i, count)),
            output + i, count);
    });
  }
}

void column_moments(const float* input, int64_t rows, int64_t columns, float* means,
                    float* squares) {
  for_vectors(columns, [=](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
    Vec sum = splat(0), squared = splat(0);
    for (int64_t r = 0; r < rows; ++r) sum += load(input + r * columns + i, count);
    const Vec mean = sum / splat(static_cast<float>(rows));
    for (int64_t r = 0; r < rows; ++r) {
      const Vec difference = load(input + r * columns + i, count) - mean;
      squared = hn::MulAdd(difference, difference, squared);
    }
    store(mean, means + i, count);
    store(squared, squares + i, count);
  });
}

void fold_columns(Fold fold, const float* input, int64_t stride, int64_t rows, int64_t columns,
                  float scale, float* output) {
  with_folding(fold, [=]<class F>(F) {
    // Short sums of sums, which bounds the rounding error and reads memory in order.
    constexpr int64_t chunk = 32;
    std::fill_n(output, columns, F::start * scale);  // The mean of nothing is NaN.
    for (int64_t first = 0; first < rows; first += chunk) {
      for_vectors(columns, [=](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
        Vec total = splat(F::start);
        for (int64_t r = first; r < std::min(rows, first + chunk); ++r)
          total = F::combine(total, F::term(load(input + r * stride + i, count)));
        store(F::combine(total * splat(scale), load(output + i, count)), output + i, count);
      });
    }
  });
}

void fold_rows(Fold fold, const float* input, int64_t rows, int64_t columns, float scale,
               float* output) {
  with_folding(fold, [=]<class F>(F) {
    for (int64_t r = 0; r < rows; ++r)
      output[r] =
          scale * fold_over<F>(input + r * columns, columns, [](Vec x) { return F::term(x); });
  });
}

}  // namespace graft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::simd {

HWY_EXPORT(softmax_rows);
HWY_EXPORT(normalize_rows);
HWY_EXPORT(column_moments);
HWY_EXPORT(fold_columns);
HWY_EXPORT(fold_rows);

void softmax_rows(const float* input, float* output, int64_t rows, int64_t columns,
                  bool takes_log) {
  HWY_DYNAMIC_DISPATCH(softmax_rows)(input, output, rows, columns, takes_log);
}
void normalize_rows(const float* input, float* output, int64_t rows, int64_t columns,
                    const Normalization& how) {
  HWY_DYNAMIC_DISPATCH(normalize_rows)(input, output, rows, columns, how);
}
void column_moments(const float* input, int64_t rows, int64_t columns, float* means,
                    float* squares) {
  HWY_DYNAMIC_DISPATCH(column_moments)(input, rows, columns, means, squares);
}
void fold_columns(Fold fold, const float* input, int64_t stride, int64_t rows, int64_t columns,
                  float scale, float* output) {
  HWY_DYNAMIC_DISPATCH(fold_columns)(fold, input, stride, rows, columns, scale, output);
}
void fold_rows(Fold fold, const float* input, int64_t rows, int64_t columns, float scale,
               float* output) {
  HWY_DYNAMIC_DISPATCH(fold_rows)(fold, input, rows, columns, scale, output);
}

}  // namespace graft::simd
#endif
