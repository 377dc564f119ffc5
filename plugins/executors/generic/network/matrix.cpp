#include "network/matrix.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace graft::generic::network {
namespace {

// c[row] += a[row][k] * b[k], for `Rows` rows and `Depth` values of k, which share their loads.
template <int64_t Rows, int64_t Depth, class T>
void add_scaled(const Matrix<T>& a, int64_t row, int64_t k, const Matrix<T>& b, T* __restrict c,
                int64_t c_stride) {
  std::array<std::array<T, Depth>, Rows> factors;
  for (int64_t r = 0; r < Rows; ++r)
    for (int64_t d = 0; d < Depth; ++d) factors[r][d] = a.at(row + r, k + d);
  const T* from = b.data + k * b.row_stride;
  T* to = c + row * c_stride;
  const int64_t columns = b.columns;
  const int64_t b_stride = b.row_stride;
  for (int64_t i = 0; i < columns; ++i) {
    std::array<T, Depth> column;
    for (int64_t d = 0; d < Depth; ++d) column[d] = from[d * b_stride + i];
    for (int64_t r = 0; r < Rows; ++r)
      to[r * c_stride + i] = std::inner_product(column.begin(), column.end(), factors[r].begin(),
                                                to[r * c_stride + i]);
  }
}

template <int64_t Rows, class T>
void add_block(const Matrix<T>& a, int64_t row, int64_t k, int64_t last, const Matrix<T>& b, T* c,
               int64_t c_stride) {
  for (; k + 4 <= last; k += 4) add_scaled<Rows, 4>(a, row, k, b, c, c_stride);
  for (; k < last; ++k) add_scaled<Rows, 1>(a, row, k, b, c, c_stride);
}

template <class T>
T dot(const Matrix<T>& a, int64_t row, const Matrix<T>& b, int64_t column) {
  constexpr int64_t lanes = 16;
  std::array<T, lanes> sums{};
  int64_t k = 0;
  if (a.column_stride == 1 && b.row_stride == 1) {
    const T* x = a.data + row * a.row_stride;
    const T* y = b.data + column * b.column_stride;
    for (; k + lanes <= a.columns; k += lanes)
      for (int64_t lane = 0; lane < lanes; ++lane) sums[lane] += x[k + lane] * y[k + lane];
  }
  T sum = std::reduce(sums.begin(), sums.end());
  for (; k < a.columns; ++k) sum += a.at(row, k) * b.at(k, column);
  return sum;
}

}  // namespace

// Either order reads `b` along its memory, in blocks that stay in the cache for all rows of `a`.
template <class T>
void multiply_add(Matrix<T> a, Matrix<T> b, T* c, int64_t c_stride) {
  if (b.column_stride != 1 || b.columns == 1) {
    for (int64_t column = 0; column < b.columns; ++column)
      for (int64_t row = 0; row < a.rows; ++row)
        c[row * c_stride + column] += dot(a, row, b, column);
    return;
  }
  constexpr int64_t block = 64;
  for (int64_t first = 0; first < b.rows; first += block) {
    const int64_t last = std::min(first + block, b.rows);
    int64_t row = 0;
    for (; row + 2 <= a.rows; row += 2) add_block<2>(a, row, first, last, b, c, c_stride);
    if (row < a.rows) add_block<1>(a, row, first, last, b, c, c_stride);
  }
}

template void multiply_add(Matrix<float>, Matrix<float>, float*, int64_t);
template void multiply_add(Matrix<double>, Matrix<double>, double*, int64_t);
template void multiply_add(Matrix<uint64_t>, Matrix<uint64_t>, uint64_t*, int64_t);

}  // namespace graft::generic::network
