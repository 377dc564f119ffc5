// Routines that mix, copy or transpose rows.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/rows.cpp"
#include <hwy/foreach_target.h>

#include "vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::simd::HWY_NAMESPACE {

void mix_rows(const float* const* rows, const float* weights, int64_t row_count, int64_t columns,
              float* output) {
  for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
    Vec sum = splat(0);
    for (int64_t r = 0; r < row_count; ++r)
      sum = hn::MulAdd(load(rows[r] + i, count), splat(weights[r]), sum);
    store(sum, output + i, count);
  });
}

void mix_elements(const float* input, const int32_t* sources, const float* weights, int64_t taps,
                  int64_t columns, float* output) {
  const hn::RebindToSigned<decltype(d)> integers;
  for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
    Vec sum = splat(-0.0F);
    for (int64_t at = i; at < taps * columns; at += columns) {
      const Vec weight = load(weights + at, count);
      const Vec places = load(reinterpret_cast<const float*>(sources + at), count);
      const Vec item = hn::GatherIndex(d, input, hn::BitCast(integers, places));
      sum = hn::MulAdd(hn::IfThenZeroElse(weight == splat(0), item), weight, sum);
    }
    store(sum, output + i, count);
  });
}

void multiply_add_rows(const float* input, const float* factors, const Rows& given, float* output,
                       int64_t output_stride, int64_t rows, int64_t columns) {
  const Rows terms = given;
  for (int64_t r = 0; r < rows; ++r, input += columns, output += output_stride) {
    for_vectors(columns, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
      store(hn::MulAdd(load(input + i, count), load(factors + i, count), read(terms, r, i, count)),
            output + i, count);
    });
  }
}

void copy_rows(const float* input, int64_t input_stride, int64_t rows, int64_t columns,
               float* output, int64_t output_stride) {
  if (columns == 1) {
    for (int64_t r = 0; r < rows; ++r)
      std::memcpy(output + r * output_stride, static_cast<const void*>(input + r * input_stride),
                  sizeof(float));
    return;
  }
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
  if (columns == 3 && input_stride == 3) {  // From colour images.
    for (; rows >= lanes; rows -= lanes, input += 3 * lanes, output += lanes) {
      Vec red, green, blue;
      hn::LoadInterleaved3(d, input, red, green, blue);
      store(red, output);
      store(green, output + output_stride);
      store(blue, output + 2 * output_stride);
    }
  }
  int64_t done = 0;                       // Columns.
  if (rows == 3 && output_stride == 3) {  // Into colour images.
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

HWY_EXPORT(mix_rows);
HWY_EXPORT(mix_elements);
HWY_EXPORT(multiply_add_rows);
HWY_EXPORT(copy_rows);
HWY_EXPORT(gather_rows);
HWY_EXPORT(transpose);
HWY_EXPORT(lstm_cell);

void mix_rows(const float* const* rows, const float* weights, int64_t count, int64_t columns,
              float* output) {
  HWY_DYNAMIC_DISPATCH(mix_rows)(rows, weights, count, columns, output);
}
void mix_elements(const float* input, const int32_t* sources, const float* weights, int64_t taps,
                  int64_t columns, float* output) {
  HWY_DYNAMIC_DISPATCH(mix_elements)(input, sources, weights, taps, columns, output);
}
void multiply_add_rows(const float* input, const float* factors, const Rows& terms, float* output,
                       int64_t output_stride, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(multiply_add_rows)(input, factors, terms, output, output_stride, rows,
                                          columns);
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
