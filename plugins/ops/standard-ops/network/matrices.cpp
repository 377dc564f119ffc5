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

// Of keys or values: the width of all the query heads' matrices side by side.
Dim width_for_heads(const Type& operand, int64_t heads) {
  const Dim split = operand.has_rank(4) ? operand.dim(1) : Dim(1);
  require(!split.is_static() || (split.value() > 0 && heads % split.value() == 0), heads,
          " heads do not split into ", split, " groups");
  if (operand.has_rank(4)) return operand.dim(3) * heads;
  require(!operand.has_rank() || operand.has_rank(3), "an operand is ", operand,
          "; it must have rank 3 or 4");
  const Dim width = operand.dim(2);
  require(!width.is_static() || width.value() % heads == 0, "a width of ", width,
          " does not split into ", heads, " heads");
  return width;
}

// For each head: Softmax(q @ k^T * scale + mask) @ v.
void infer_attention(const Inference& op) {
  const Dim any = Dim::unknown();
  const Type q = op.input(0);
  const Type k = op.input(1);
  const Type v = op.input(2);
  const int64_t heads = op.integer("heads");
  require(heads > 0, "attribute \"heads\" must be at least 1");
  expect_shape(op, 0, "q", {any, any, any});
  expect_dtype(op, 1, "k", q.dtype());
  expect_dtype(op, 2, "v", q.dtype());
  const Dim keys = k.dim(-2);
  require(!differ(width_for_heads(k, heads), q.dim(2)) && !differ(k.dim(0), q.dim(0)) &&
              !differ(v.dim(0), q.dim(0)) && !differ(v.dim(-2), keys),
          "the queries, keys and values do not fit: ", q, ", ", k, " and ", v);
  expect_dtype(op, 3, "mask", q.dtype());
  expect_broadcasts_to(op, 3, "mask", q.with_shape({q.dim(0), heads, q.dim(1), keys}));
  op.set_output(0, q.with_shape({q.dim(0), q.dim(1), width_for_heads(v, heads)}));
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
