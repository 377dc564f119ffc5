// The costly ops on other types than float32: MatMul of float64 and int32; Tanh, Sin and Cos of
// float64.
#include "common/matmul.h"
#include "group.h"
#include "vector/routines.h"

namespace graft::simd {
namespace {

bool claims(Node node) {
  if (node.is("MatMul") && node.input(0).dtype() == DType::i32) return true;
  return (node.is("MatMul") || node.is("Tanh") || node.is("Sin") || node.is("Cos")) &&
         node.input(0).dtype() == DType::f64;
}

// The threads share the rows of all the batch's products.
void prepare_product(const Preparation& op) {
  op.run([sizes = MatMulSizes(op.input(0).shape(), op.input(1).shape())](const Call& call) {
    const Tensor y = call.output();
    const auto at = [](Tensor tensor, int64_t i) {
      return tensor.data() + i * size_of(tensor.dtype());
    };
    share(call, y.count() / sizes.n, 2 * y.count() * sizes.k,
          [&](int64_t row, int64_t end, size_t) {
            for (int64_t rows = 0; row < end; row += rows) {
              const auto [a, b] = sizes.batch[row / sizes.m];
              rows = std::min(end - row, sizes.m - row % sizes.m);
              multiply_plain({y.dtype(), at(call.input(0), a + row % sizes.m * sizes.k),
                              at(call.input(1), b), at(y, row * sizes.n), rows, sizes.k, sizes.n});
            }
          });
  });
}

Kernel compile(const Group& group) {
  const Node node = group.first();
  if (node.is("MatMul")) return {prepare_product};
  const Opcode code = node.is("Tanh") ? Opcode::tanh : node.is("Sin") ? Opcode::sin : Opcode::cos;
  return Kernel::of([code](const Call& call) {
    const int64_t count = call.output().count();
    share(call, count, 4 * count * element_cost, [&](int64_t begin, int64_t end, size_t) {
      apply_to_doubles(code, call.input(0).data<double>() + begin, end - begin,
                       call.output().data<double>() + begin);
    });
  });
}

}  // namespace

const Family wide{claims, compile};

}  // namespace graft::simd
