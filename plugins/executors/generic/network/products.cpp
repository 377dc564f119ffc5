// MatMul, Gemm and Det.
#include <cmath>

#include "common/matmul.h"
#include "network/broadcast.h"
#include "network/matrix.h"
#include "network/network.h"
#include "network/widened.h"

namespace graft::generic::network {
namespace {

template <class T>
void multiply(const Operands& call) {
  const auto [m, n, k, batch] = MatMulSizes(call.input(0).shape(), call.input(1).shape());
  T* y = call.output().data<T>();
  std::fill_n(y, call.output().count(), 0);
  for (const auto& offsets : batch) {
    multiply_add(Matrix<T>::dense(call.input(0).data<T>() + offsets.a, m, k),
                 Matrix<T>::dense(call.input(1).data<T>() + offsets.b, k, n), y, n);
    y += m * n;
  }
}

Kernel compile_matmul(Node /*node*/) {
  return ring_kernel([]<class T>(T, const Operands& call) { multiply<T>(call); });
}

template <class T>
Matrix<T> matrix_of(Tensor tensor, bool is_transposed) {
  const auto matrix = Matrix<T>::dense(tensor.data<T>(), tensor.dim(0), tensor.dim(1));
  return is_transposed ? matrix.transposed() : matrix;
}

template <class T>
T factor(float x) {
  return std::is_integral_v<T> ? static_cast<T>(static_cast<int64_t>(x)) : static_cast<T>(x);
}

Kernel compile_gemm(Node node) {
  const float alpha = node.real("alpha");
  const float beta = node.real("beta");
  const bool transposes_a = node.flag("transA");
  const bool transposes_b = node.flag("transB");
  const auto gemm = [=]<class T>(T, const Operands& call) {
    const std::span<T> y = call.output().span<T>();
    std::fill(y.begin(), y.end(), 0);
    multiply_add(matrix_of<T>(call.input(0), transposes_a),
                 matrix_of<T>(call.input(1), transposes_b), y.data(), call.output().dim(1));
    for (T& element : y) element *= factor<T>(alpha);
    if (!call.input(2) || beta == 0) return;
    update_with_broadcast<T>(call.output(), call.input(2),
                             [=](T& sum, T c) { sum += factor<T>(beta) * c; });
  };
  const auto is_whole = [](float x) { return std::abs(x) < 0x1p62F && x == std::trunc(x); };
  return is_whole(alpha) && is_whole(beta) ? ring_kernel(gemm) : float_kernel(gemm);
}

// Gaussian elimination in place, with the largest of each column as its pivot. A panel of columns
// goes first, so that the rest of the matrix is updated once for all of them.
template <class T>
T determinant(T* matrix, int64_t size) {
  constexpr int64_t panel = 16;
  using Range = std::pair<int64_t, int64_t>;
  const auto at = [=](int64_t row, int64_t column) { return matrix + row * size + column; };
  const auto eliminate = [=](Range rows, Range pivots, Range columns) {
    if (rows.first == rows.second || columns.first == columns.second) return;
    const int64_t depth = pivots.second - pivots.first;
    multiply_add<T>(
        {at(rows.first, pivots.first), rows.second - rows.first, depth, size, 1},
        {at(pivots.first, columns.first), depth, columns.second - columns.first, size, 1},
        at(rows.first, columns.first), size);
  };

  double product = 1;
  for (int64_t first = 0; first < size; first += panel) {
    const int64_t last = std::min(first + panel, size);
    for (int64_t k = first; k < last; ++k) {
      int64_t best = k;
      for (int64_t row = k + 1; row < size; ++row)
        if (std::abs(*at(row, k)) > std::abs(*at(best, k))) best = row;
      if (best != k) std::swap_ranges(at(k, first), at(k, size), at(best, first));
      const T pivot = *at(k, k);
      product *= best == k ? pivot : -pivot;
      for (int64_t row = k + 1; row < size && pivot != 0; ++row) *at(row, k) /= -pivot;
      eliminate({k + 1, size}, {k, k + 1}, {k + 1, last});
      eliminate({k, k + 1}, {first, k}, {last, size});
    }
    eliminate({last, size}, {first, last}, {last, size});
  }
  return static_cast<T>(product);
}

Kernel compile_determinant(Node /*node*/) {
  return float_kernel([]<class T>(T, const Operands& call) {
    const int64_t size = call.input(0).dim(-1);
    std::vector<T> matrix(size * size);
    for (int64_t i = 0; i < call.output().count(); ++i) {
      std::copy_n(call.input(0).data<T>() + i * size * size, size * size, matrix.data());
      call.output().data<T>()[i] = determinant(matrix.data(), size);
    }
  });
}

}  // namespace

void multiply_integers(const Operands& call) { multiply<uint64_t>(call); }

void add_products(KernelTable& table) {
  table["MatMul"] = {compile_matmul, takes_reals};
  table["Det"] = {compile_determinant, takes_floats};
  table["Gemm"] = {compile_gemm, takes_reals};
}

}  // namespace graft::generic::network
