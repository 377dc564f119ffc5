// The matrix product under convolutions, MatMul, Gemm, Einsum and the recurrent ops.
#pragma once

#include <cstdint>

namespace graft::generic::network {

template <class T>
struct Matrix {
  static Matrix dense(const T* data, int64_t rows, int64_t columns) {
    return {data, rows, columns, columns, 1};
  }
  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  T at(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }

  const T* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

// c += a * b, for float, double and uint64_t. The rows of `c` are dense and `c_stride` apart.
template <class T>
void multiply_add(Matrix<T> a, Matrix<T> b, T* c, int64_t c_stride);

}  // namespace graft::generic::network
