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

Kernel compile_gemm(Node node) {
  const float alpha = node.real("alpha");
  const float beta = node.real("beta");
  const bool transposes_a = node.flag("transA");
  const bool transposes_b = node.flag("transB");
  return float_kernel([=]<class T>(T, const Operands& call) {
    const std::span<T> y = call.output().span<T>();
    std::fill(y.begin(), y.end(), 0);
    multiply_add(matrix_of<T>(call.input(0), transposes_a),
                 matrix_of<T>(call.input(1), transposes_b), y.data(), call.output().dim(1));
    for (T& element : y) element *= alpha;
    if (!call.input(2) || beta == 0) return;
    update_with_broadcast<T>(call.output(), call.input(2), [=](T& sum, T c) { sum += beta * c; });
  });
}

// Gaussian elimination in place, with the largest of each column as its pivot.
template <class T>
T determinant(T* matrix, int64_t size) {
  double product = 1;
  for (int64_t rest = size - 1; rest >= 0; --rest, matrix += size + 1) {
    T* best = matrix;
    for (int64_t row = 1; row <= rest; ++row)
      if (std::abs(matrix[row * size]) > std::abs(*best)) best = matrix + row * size;
    if (best != matrix) std::swap_ranges(matrix, matrix + rest + 1, best);
    product *= best == matrix ? *matrix : -*matrix;
    if (*matrix == 0 || rest == 0) continue;
    for (int64_t row = 1; row <= rest; ++row) matrix[row * size] /= -*matrix;
    multiply_add(Matrix<T>{matrix + size, rest, 1, size, 1}, Matrix<T>::dense(matrix + 1, 1, rest),
                 matrix + size + 1, size);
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
  table["Gemm"] = {compile_gemm, takes_floats};
}

}  // namespace graft::generic::network
