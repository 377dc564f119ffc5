#include "network/matrix.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace graft::generic::network {
namespace {

// Loops of this fixed length are what compilers vectorise unasked.
constexpr int64_t lanes = 8;

template <class T>
void add_scaled(T factor, const T* __restrict from, T* __restrict to, int64_t count) {
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
#pragma GCC unroll 8
    for (int64_t lane = 0; lane < lanes; ++lane) to[i + lane] += factor * from[i + lane];
  }
  for (; i < count; ++i) to[i] += factor * from[i];
}

template <class T>
T dot(const Matrix<T>& a, int64_t row, const Matrix<T>& b, int64_t column) {
  std::array<T, lanes> sums{};
  for (int64_t k = 0; k < a.columns; ++k) sums[k % lanes] += a.at(row, k) * b.at(k, column);
  return std::accumulate(sums.begin(), sums.end(), T{});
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
    for (int64_t row = 0; row < a.rows; ++row)
      for (int64_t k = first; k < last; ++k)
        add_scaled(a.at(row, k), b.data + k * b.row_stride, c + row * c_stride, b.columns);
  }
}

template void multiply_add(Matrix<float>, Matrix<float>, float*, int64_t);
template void multiply_add(Matrix<double>, Matrix<double>, double*, int64_t);
template void multiply_add(Matrix<uint64_t>, Matrix<uint64_t>, uint64_t*, int64_t);

}  // namespace graft::generic::network
