// Routines that reduce, mix or transpose rows.
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/rows.cpp"
#include <hwy/foreach_target.h>

#include "vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::simd::HWY_NAMESPACE {
namespace {

// The sum of `term(x)` over a row, in several chains so that the additions overlap.
template <class Term>
HWY_INLINE float sum_over(const float* row, int64_t length, const Term& term) {
  std::array<Vec, 4> sums{splat(0), splat(0), splat(0), splat(0)};
  for (; length >= 4 * lanes; length -= 4 * lanes) {
    GRAFT_UNROLL for (Vec& sum : sums) sum += term(load(std::exchange(row, row + lanes)));
  }
  for_vectors(length, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
    sums[0] += first_lanes(term(load(row + i, count)), count, 0);
  });
  return sum_of((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

HWY_INLINE Vec read(const Rows& rows, int64_t row, int64_t i, int64_t count) {
  const float* data = rows.data + row * rows.stride;
  return rows.step == 0 ? splat(*data) : load(data + i, count);
}

}  // namespace

void softmax_rows(const float* input, float* output, int64_t rows, int64_t columns) {
  constexpr float nothing = -std::numeric_limits<float>::infinity();
  for (; rows > 0; --rows, input += columns, output += columns) {
    Vec top = splat(nothing);
    for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
      top = hn::Max(top, first_lanes(load(input + i, count), count, nothing));
    });
    top = hn::MaxOfLanes(d, top);
    Vec sum = splat(0);
    for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
      const Vec power = exp(load(input + i, count) - top);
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

void sum_rows(const float* input, int64_t stride, int64_t rows, int64_t columns, float scale,
              float* output) {
  // Short sums of sums, which bounds the rounding error and reads memory in order.
  constexpr int64_t chunk = 32;
  std::fill_n(output, columns, 0 * scale);  // The mean of nothing is NaN.
  for (; rows > 0; rows -= chunk, input += chunk * stride) {
    for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
      Vec sum = splat(0);
      for (int64_t r = 0; r < std::min(rows, chunk); ++r)
        sum += load(input + r * stride + i, count);
      store(hn::MulAdd(sum, splat(scale), load(output + i, count)), output + i, count);
    });
  }
}

void sum_each_row(const float* input, int64_t rows, int64_t columns, float scale, float* output) {
  for (int64_t r = 0; r < rows; ++r)
    output[r] = scale * sum_over(input + r * columns, columns, [](Vec x) { return x; });
}

void mix_rows(const float* const* rows, const float* weights, int64_t row_count, int64_t columns,
              float* output) {
  for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
    Vec sum = splat(0);
    for (int64_t r = 0; r < row_count; ++r)
      sum = hn::MulAdd(load(rows[r] + i, count), splat(weights[r]), sum);
    store(sum, output + i, count);
  });
}

void copy_rows(const float* input, int64_t input_stride, int64_t rows, int64_t columns,
               float* output, int64_t output_stride) {
  for (; rows > 0; --rows, input += input_stride, output += output_stride) {
    for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
      store(load(input + i, count), output + i, count);
    });
  }
}

void gather_rows(const float* input, std::span<const int64_t> rows, int64_t columns,
                 float* output) {
  for (const int64_t row : rows)
    copy_rows(input + row * columns, 0, 1, columns, std::exchange(output, output + columns), 0);
}

// Parting the even elements from the odd, once for each bit of an index, swaps rows and columns.
HWY_INLINE void transpose_square(const float* input, int64_t input_stride, int64_t rows,
                                 int64_t columns, float* output, int64_t output_stride) {
  std::array<Vec, lanes> lines;
  GRAFT_UNROLL for (int r = 0; r < lanes; ++r) lines[r] =
      r < rows ? load(input + r * input_stride, columns) : splat(0);
#if HWY_TARGET != HWY_SCALAR
  GRAFT_UNROLL for (int bit = 1; bit < lanes; bit *= 2) {
    const auto before = lines;
    GRAFT_UNROLL for (int r = 0; r < lanes / 2; ++r) {
      lines[r] = hn::ConcatEven(d, before[2 * r + 1], before[2 * r]);
      lines[r + lanes / 2] = hn::ConcatOdd(d, before[2 * r + 1], before[2 * r]);
    }
  }
#endif
  GRAFT_UNROLL for (int c = 0; c < lanes; ++c) if (c < columns)
      store(lines[c], output + c * output_stride, rows);
}

void transpose(const float* input, int64_t input_stride, int64_t rows, int64_t columns,
               float* output, int64_t output_stride) {
  int64_t done = 0;                       // Columns.
  if (rows == 3 && output_stride == 3) {  // Colour images.
    for (; done + lanes <= columns; done += lanes)
      hn::StoreInterleaved3(load(input + done), load(input + input_stride + done),
                            load(input + 2 * input_stride + done), d, output + 3 * done);
  }
  // In blocks whose output stays in cache until its lines are full.
  constexpr int64_t block = 256;
  for (; done < columns; done += block) {
    for (int64_t r = 0; r < rows; r += lanes) {
      for (int64_t c = done; c < std::min(done + block, columns); c += lanes) {
        const float* from = input + r * input_stride + c;
        float* to = output + c * output_stride + r;
        if (r + lanes <= rows && c + lanes <= columns) {
          transpose_square(from, input_stride, lanes, lanes, to, output_stride);
        } else {
          transpose_square(from, input_stride, rows - r, columns - c, to, output_stride);
        }
      }
    }
  }
}

void lstm_cell(const float* gates, int64_t size, float* cell, float* hidden) {
  for (int64_t i = 0; i < size; i += lanes) {
    const auto gate = [&](int64_t index) { return load(gates + index * size + i, size - i); };
    const Vec state =
        hn::MulAdd(sigmoid(gate(2)), load(cell + i, size - i), sigmoid(gate(0)) * tanh(gate(3)));
    store(state, cell + i, size - i);
    store(sigmoid(gate(1)) * tanh(state), hidden + i, size - i);
  }
}

}  // namespace graft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::simd {

HWY_EXPORT(softmax_rows);
HWY_EXPORT(normalize_rows);
HWY_EXPORT(sum_rows);
HWY_EXPORT(sum_each_row);
HWY_EXPORT(mix_rows);
HWY_EXPORT(copy_rows);
HWY_EXPORT(gather_rows);
HWY_EXPORT(transpose);
HWY_EXPORT(lstm_cell);

void softmax_rows(const float* input, float* output, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(softmax_rows)(input, output, rows, columns);
}
void normalize_rows(const float* input, float* output, int64_t rows, int64_t columns,
                    const Normalization& how) {
  HWY_DYNAMIC_DISPATCH(normalize_rows)(input, output, rows, columns, how);
}
void sum_rows(const float* input, int64_t stride, int64_t rows, int64_t columns, float scale,
              float* output) {
  HWY_DYNAMIC_DISPATCH(sum_rows)(input, stride, rows, columns, scale, output);
}
void sum_each_row(const float* input, int64_t rows, int64_t columns, float scale, float* output) {
  HWY_DYNAMIC_DISPATCH(sum_each_row)(input, rows, columns, scale, output);
}
void mix_rows(const float* const* rows, const float* weights, int64_t count, int64_t columns,
              float* output) {
  HWY_DYNAMIC_DISPATCH(mix_rows)(rows, weights, count, columns, output);
}
void copy_rows(const float* input, int64_t input_stride, int64_t rows, int64_t columns,
               float* output, int64_t output_stride) {
  HWY_DYNAMIC_DISPATCH(copy_rows)(input, input_stride, rows, columns, output, output_stride);
}
void gather_rows(const float* input, std::span<const int64_t> rows, int64_t columns,
                 float* output) {
  HWY_DYNAMIC_DISPATCH(gather_rows)(input, rows, columns, output);
}
void transpose(const float* input, int64_t input_stride, int64_t rows, int64_t columns,
               float* output, int64_t output_stride) {
  HWY_DYNAMIC_DISPATCH(transpose)(input, input_stride, rows, columns, output, output_stride);
}
void lstm_cell(const float* gates, int64_t size, float* cell, float* hidden) {
  HWY_DYNAMIC_DISPATCH(lstm_cell)(gates, size, cell, hidden);
}

}  // namespace graft::simd
#endif
