// Scaling both operands of a paired product; see ../balance.h.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/balance.cpp"
#include <hwy/foreach_target.h>

#include "vector/math-inl.h"
#include "vector/products.h"

HWY_BEFORE_NAMESPACE();
namespace graft::simd::HWY_NAMESPACE {

alignas(64) constexpr auto pair_starts = [] {
  std::array<float, longest_pass> starts{};
  for (size_t i = 0; i < starts.size(); i += 3) starts[i] = 1;
  return starts;
}();

void sum_column_sizes(const Panel& panel, int64_t depth, float* sums) {
  for (int64_t k = 0; k < depth; k += 16) {
    for (int64_t v = 0; v < panel.width; v += lanes) {
      Vec sum = splat(0);
      for (int64_t row = k; row < std::min(k + 16, depth); ++row)
        sum += hn::Abs(load(panel.data + row * panel.width + v));
      store(sum + load(sums + v), sums + v);
    }
  }
}

void add_row_sizes(const Panel& panel, int64_t depth, const float* column_scales, float* sums) {
  for (const float* row = panel.data; depth > 0; --depth, row += panel.width, sums += lanes) {
    Vec sum = load(sums);
    for (int64_t v = 0; v < panel.width; v += lanes)
      sum = hn::MulAdd(hn::Abs(load(row + v)), load(column_scales + v), sum);
    store(sum, sums);
  }
}

void scale_weights(float* weights, int64_t width, int64_t depth, const float* row_scales,
                   const float* column_scales, const ColumnSums& sums) {
  const int64_t pairs = pairs_in(depth);
  for (int64_t v = 0; v < width; v += lanes) {
    const Vec of_column = load(column_scales + v);
    Vec terms = splat(0);
    Vec squares = load(sums.squares + v);
    Vec negligible = load(sums.negligible + v);
    for (int64_t k = 0; k < depth; ++k) {
      float* place = weights + k * width + v;
      const Vec weight = load(place) * of_column * splat(row_scales[k]);
      store(weight, place);
      squares = hn::MulAdd(weight, weight, squares);
      negligible += hn::IfThenElseZero(hn::Abs(weight) < splat(0x1p-7F), splat(1));
      if (k % 3 == 1 && k < 3 * pairs) terms = hn::NegMulAdd(weight, load(place - width), terms);
    }
    store(terms, sums.terms + v);
    store(squares, sums.squares + v);
    store(negligible, sums.negligible + v);
  }
}

bool scale_left_rows(const LeftScaling& given) {
  const LeftScaling job = given;
  const hn::RebindToUnsigned<decltype(d)> bits;
  const int64_t pairs = pairs_in(job.length);
  bool is_in_range = true;
  for (size_t r = 0; r < job.rows.size(); ++r) {
    float* const row = job.output + r * job.stride;
    std::array<Vec, 2> squares{splat(0), splat(0)};
    Vec any = splat(0);
    for (const Stretch& stretch : job.stretches) {
      const float* from = job.rows[r] + stretch.offset;
      const float* factors = job.factors + stretch.depth;
      float* to = row + (stretch.depth - job.depth);
      for_vectors(stretch.length, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
        const Vec item = load(from + i, count) * load(factors + i, count);
        store(item, to + i, count);
        squares = {squares[1], hn::MulAdd(item, item, squares[0])};
        any = hn::Or(any, item);
      });
    }
    job.row_factors[r] = 1;
    job.row_terms[r] = 0;
    if (!job.pairs) continue;
    const Vec mean = hn::SumOfLanes(d, squares[0] + squares[1]) * splat(2.0F / job.length);
    const bool is_ordinary = hn::GetLane(mean) > 0x1p-100F && hn::GetLane(mean) < 0x1p100F;
    if (!is_ordinary) [[unlikely]] {
      const bool is_zero = hn::AllTrue(d, hn::Abs(any) == splat(0));
      job.row_factors[r] = is_zero ? 0 : 1;
      is_in_range &= is_zero;
      continue;
    }
    // Halving the exponent gives a power of two near the root.
    const auto exponent =
        hn::ShiftLeft<23>(hn::ShiftRight<24>(hn::BitCast(bits, mean) + hn::Set(bits, 127U << 23)));
    const Vec scale = hn::BitCast(d, hn::Set(bits, 254U << 23) - exponent);
    Vec terms = splat(0);
    const int64_t paired = 3 * pairs - 1;
    for_vectors(paired, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
      const Vec starts = load(row + i, count) * load(&pair_starts[i]);
      terms = hn::NegMulAdd(starts, load(row + i + 1, count), terms);
    });
    for (int64_t i = 0; i < job.length; i += lanes) store(load(row + i) * scale, row + i);
    job.row_factors[r] = hn::GetLane(hn::BitCast(d, exponent));
    job.row_terms[r] = sum_of(terms * scale * scale);
  }
  return is_in_range;
}

}  // namespace graft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::simd {

HWY_EXPORT(sum_column_sizes);
HWY_EXPORT(add_row_sizes);
HWY_EXPORT(scale_weights);
HWY_EXPORT(scale_left_rows);

void sum_column_sizes(const Panel& panel, int64_t depth, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum_column_sizes)(panel, depth, sums);
}
void add_row_sizes(const Panel& panel, int64_t depth, const float* column_scales, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_row_sizes)(panel, depth, column_scales, sums);
}
void scale_weights(float* weights, int64_t width, int64_t depth, const float* row_scales,
                   const float* column_scales, const ColumnSums& sums) {
  HWY_DYNAMIC_DISPATCH(scale_weights)(weights, width, depth, row_scales, column_scales, sums);
}
bool scale_left_rows(const LeftScaling& job) { return HWY_DYNAMIC_DISPATCH(scale_left_rows)(job); }

}  // namespace graft::simd
#endif
