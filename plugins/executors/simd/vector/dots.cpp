// Products with a side too short to fill the register tile, on operands as they lie; and the
// weights of an attention, which come between two of them.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/dots.cpp"
#include <hwy/foreach_target.h>

#include "vector/math-inl.h"
#include "vector/products.h"

HWY_BEFORE_NAMESPACE();
namespace graft::simd::HWY_NAMESPACE {
namespace {

constexpr int dot_rows = std::min<int>(lanes, 8);
constexpr int dot_columns = has_32_registers ? 3 : 1;

// Lane i of the result is the sum of all the lanes of vector i.
HWY_INLINE Vec sum_each(std::array<Vec, dot_rows> parts) {
#if HWY_TARGET != HWY_SCALAR
  GRAFT_UNROLL for (int width = 1; width < lanes; width *= 2) {
    const int count = std::max(dot_rows / width, 1);
    GRAFT_UNROLL for (int i = 0; i < count; i += 2) {
      const Vec upper = parts[std::min(i + 1, count - 1)];
      parts[i / 2] = hn::ConcatEven(d, upper, parts[i]) + hn::ConcatOdd(d, upper, parts[i]);
    }
  }
#endif
  return parts[0];
}

template <int Columns>
void multiply_columns(const DotBlock& block, int64_t column) {
  for (int64_t row = 0; row < block.row_count; row += dot_rows) {
    const int64_t height = std::min<int64_t>(dot_rows, block.row_count - row);
    std::array<const float*, dot_rows> left;
    GRAFT_UNROLL for (int r = 0; r < dot_rows; ++r) left[r] =
        block.rows[row + std::min<int64_t>(r, height - 1)];
    std::array<std::array<Vec, dot_rows>, Columns> sums;
    GRAFT_UNROLL for (auto& line : sums) GRAFT_UNROLL for (Vec& sum : line) sum = splat(0);
    for (const Stretch& stretch : block.stretches) {
      const float* right = block.right + column * block.right_stride + stretch.depth;
      for_vectors(stretch.length, [&](int64_t k, int64_t count) GRAFT_INLINE_LAMBDA {
        std::array<Vec, Columns> weights;
        GRAFT_UNROLL for (int c = 0; c < Columns; ++c) weights[c] =
            load(right + c * block.right_stride + k, count);
        GRAFT_UNROLL for (int r = 0; r < dot_rows; ++r) {
          const Vec items = load(left[r] + stretch.offset + k, count);
          GRAFT_UNROLL for (int c = 0; c < Columns; ++c) sums[c][r] =
              hn::MulAdd(items, weights[c], sums[c][r]);
        }
      });
    }
    GRAFT_UNROLL for (int c = 0; c < Columns; ++c) {
      float* output = block.output + row * block.row_step + (column + c) * block.column_step;
      const Vec totals = sum_each(sums[c]);
      if (block.row_step == 1 && !block.accumulates) {
        store(totals, output, height);
        continue;
      }
      std::array<float, lanes> items;
      store(totals, items.data());
      for (int64_t r = 0; r < height; ++r, output += block.row_step)
        *output = block.accumulates ? *output + items[r] : items[r];
    }
  }
}

}  // namespace

void multiply_dots(const DotBlock& block) {
  int64_t column = 0;
  for (; column + dot_columns <= block.columns; column += dot_columns)
    multiply_columns<dot_columns>(block, column);
  for (; column < block.columns; ++column) multiply_columns<1>(block, column);
}

void weigh_rows(const float* weights, const float* matrix, int64_t stride, int64_t rows,
                int64_t columns, float* output) {
  // Four rows at a time, so that memory is read in order however wide it is.
  constexpr int64_t together = 4;
  std::fill_n(output, columns, 0.0F);
  const auto add_rows = [&](int64_t first, int64_t count) GRAFT_INLINE_LAMBDA {
    for_vectors(columns, [&](int64_t c, int64_t width) GRAFT_INLINE_LAMBDA {
      Vec sum = splat(0);
      for (int64_t r = first; r < first + count; ++r)
        sum = hn::MulAdd(load(matrix + r * stride + c, width), splat(weights[r]), sum);
      store(sum + load(output + c, width), output + c, width);
    });
  };
  int64_t row = 0;
  for (; row + together <= rows; row += together) add_rows(row, together);
  add_rows(row, rows - row);
}

void exponentiate(const Scores& given, float* sums) {
  const Scores scores = given;
  constexpr float nothing = -std::numeric_limits<float>::infinity();
  // All the maxima first, so that no exponential waits for one.
  for (int64_t r = 0; r < scores.rows; ++r) {
    float* const row = scores.data + r * scores.stride;
    const float* mask = scores.mask ? scores.mask + r * scores.mask_stride : nullptr;
    Vec top = splat(nothing);
    for_vectors(scores.columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
      Vec score = load(row + i) * splat(scores.scale);
      if (mask) score += scores.mask_step == 0 ? splat(*mask) : load(mask + i, count);
      score = first_lanes(score, count, nothing);
      store(score, row + i);
      top = hn::Max(top, score);
    });
    sums[r] = hn::GetLane(hn::MaxOfLanes(d, top));
  }
  for (int64_t r = 0; r < scores.rows; ++r) {
    float* const row = scores.data + r * scores.stride;
    const Vec top = splat(sums[r]);
    Vec sum = splat(0);
    for (int64_t i = 0; i < scores.columns; i += lanes) {
      const Vec power = exp2((load(row + i) - top) * splat(log2_e));
      store(power, row + i);
      sum += power;
    }
    sums[r] = sum_of(sum);
  }
}

}  // namespace graft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::simd {

HWY_EXPORT(multiply_dots);
HWY_EXPORT(weigh_rows);
HWY_EXPORT(exponentiate);

void exponentiate(const Scores& scores, float* sums) {
  HWY_DYNAMIC_DISPATCH(exponentiate)(scores, sums);
}
void multiply_dots(const DotBlock& block) { HWY_DYNAMIC_DISPATCH(multiply_dots)(block); }
void weigh_rows(const float* weights, const float* matrix, int64_t stride, int64_t rows,
                int64_t columns, float* output) {
  HWY_DYNAMIC_DISPATCH(weigh_rows)(weights, matrix, stride, rows, columns, output);
}

}  // namespace graft::simd
#endif
