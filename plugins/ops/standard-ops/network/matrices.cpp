// Matrix products.
#include "common/einsum.h"
#include "common/matmul.h"
#include "network/network.h"

namespace graft::ops {
namespace {

using namespace network;

void infer_matmul(const Inference& op) {
  const Type a = op.input(0);
  const Type b = op.input(1);
  expect_dtype(op, 1, "B", a.dtype());
  if (!a.has_rank() || !b.has_rank()) return op.set_output(0, Type(a.dtype()));
  op.set_output(0, a.with_shape(matmul_shape(a.shape(), b.shape())));
}

Shape matrix_shape(const Type& type, bool is_transposed) {
  const Shape shape = shape_or_unknown(type, 2);
  require(shape.size() == 2, "an operand of shape ", shape, " is not a matrix");
  return is_transposed ? Shape{shape[1], shape[0]} : shape;
}

void infer_gemm(const Inference& op) {
  const Type y(op.input(0).dtype(), matmul_shape(matrix_shape(op.input(0), op.flag("transA")),
                                                 matrix_shape(op.input(1), op.flag("transB"))));
  expect_dtype(op, 1, "B", y.dtype());
  expect_dtype(op, 2, "C", y.dtype());
  expect_broadcasts_to(op, 2, "C", y);
  op.set_output(0, y);
}

void infer_einsum(const Inference& op) {
  const DType dtype = op.input(0).dtype();
  std::vector<Shape> shapes;
  for (size_t i = 0; i < op.input_count(); ++i) {
    expect_dtype(op, i, "Inputs", dtype);
    if (!op.input(i).has_rank()) return op.set_output(0, Type(dtype));
    shapes.push_back(op.input(i).shape());
  }
  const Einsum einsum(op.text("equation"), shapes);
  op.set_output(0, Type(dtype, einsum.shape_of(einsum.output)));
}

void infer_determinant(const Inference& op) {
  const Type x = op.input(0);
  require(!differ(x.dim(-2), x.dim(-1)), "the input is ", x, "; its matrices must be square");
  op.set_output(0, x.has_rank() ? x.with_shape(x.shape().slice(0, x.rank() - 2)) : Type(x.dtype()));
}

// For each head: Softmax(q @ k^T * scale + mask) @ v. The heads lie side by side in the last axis.
void infer_attention(const Inference& op) {
  const Dim any = Dim::unknown();
  const Type q = op.input(0);
  const Type v = op.input(2);
  expect_shape(op, 0, "q", {any, any, any});
  expect_operand(op, 1, "k", {q.dim(0), any, q.dim(2)});
  const Dim keys = op.input(1).dim(1);
  expect_operand(op, 2, "v", {q.dim(0), keys, any});
  const int64_t heads = op.integer("heads");
  for (const Dim width : {q.dim(2), v.dim(2)}) {
    require(heads > 0 && (!width.is_static() || width.value() % heads == 0), "a width of ", width,
            " does not split into ", heads, " heads");
  }
  expect_dtype(op, 3, "mask", q.dtype());
  expect_broadcasts_to(op, 3, "mask", q.with_shape({q.dim(0), heads, q.dim(1), keys}));
  op.set_output(0, q.with_shape({q.dim(0), q.dim(1), v.dim(2)}));
}

}  // namespace

void add_matrix_ops(std::vector<Op>& ops) {
  ops.push_back({.name = "MatMul", .inputs = {2}, .infer = infer_matmul});
  ops.push_back({.name = "Gemm",
                 .inputs = {2, 3},
                 .attributes = {{"alpha", 1.0F}, {"beta", 1.0F}, {"transA", 0}, {"transB", 0}},
                 .infer = infer_gemm});
  ops.push_back({.name = "Det", .infer = infer_determinant});
  ops.push_back({.name = "Einsum",
                 .inputs = {1, Arity::any},
                 .attributes = {{"equation"}},
                 .infer = infer_einsum});
  ops.push_back({.name = "graft.Attention",
                 .inputs = {3, 4},
                 .attributes = {{"heads"}, {"scale", 1.0F}, {"zero_nan_rows", 0}},
                 .infer = infer_attention});
}

}  // namespace graft::ops
