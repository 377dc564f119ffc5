// MatMul and Gemm.
#include "common/matmul.h"
#include "network/broadcast.h"
#include "network/matrix.h"
#include "network/network.h"
#include "network/widened.h"

namespace graft::generic::network {
namespace {

Kernel compile_matmul(Node /*node*/) {
  return ring_kernel([]<class T>(T, const Operands& call) {
    const auto [m, n, k, batch] = MatMulSizes(call.input(0).shape(), call.input(1).shape());
    T* y = call.output().data<T>();
    std::fill_n(y, call.output().count(), 0);
    for (const auto& offsets : batch) {
      multiply_add(Matrix<T>::dense(call.input(0).data<T>() + offsets.a, m, k),
                   Matrix<T>::dense(call.input(1).data<T>() + offsets.b, k, n), y, n);
      y += m * n;
    }
  });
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

}  // namespace

void add_products(KernelTable& table) {
  table["MatMul"] = {compile_matmul, takes_reals};
  table["Gemm"] = {compile_gemm, takes_floats};
}

}  // namespace graft::generic::network
