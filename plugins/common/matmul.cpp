#include "common/matmul.h"

namespace graft {
namespace {

Shape batch_of(const Shape& shape) { return shape.slice(0, std::max<size_t>(shape.size(), 2) - 2); }

// Which matrix of an operand serves product `index` of the broadcast batch.
int64_t matrix_of(int64_t index, const Sizes& operand, const Sizes& batch) {
  int64_t matrix = 0;
  int64_t stride = 1;
  for (size_t i = 1; i <= operand.size(); ++i) {
    const int64_t size = operand[operand.size() - i];
    matrix += index % size * stride;
    stride *= size;
    index /= batch[batch.size() - i];
  }
  return matrix;
}

}  // namespace

Shape matmul_shape(const Shape& a, const Shape& b) {
  require(!a.empty() && !b.empty(), "a scalar cannot be multiplied as a matrix");
  require(!differ(a.back(), b[batch_of(b).size()]), "matrices of shapes ", a, " and ", b,
          " cannot be multiplied");
  Shape output = broadcast(batch_of(a), batch_of(b));
  if (a.size() > 1) output.push_back(a[a.size() - 2]);
  if (b.size() > 1) output.push_back(b.back());
  return output;
}

MatMulSizes::MatMulSizes(const Sizes& a, const Sizes& b)
    : m(a.size() > 1 ? a[a.size() - 2] : 1), n(b.size() > 1 ? b.back() : 1), k(a.back()) {
  const Sizes a_batch = sizes_of(batch_of(Ints(a)));
  const Sizes b_batch = sizes_of(batch_of(Ints(b)));
  const Sizes both = sizes_of(broadcast(Shape(Ints(a_batch)), Shape(Ints(b_batch))));
  const int64_t count = product(both);
  batch.reserve(count);
  for (int64_t i = 0; i < count; ++i)
    batch.push_back({matrix_of(i, a_batch, both) * m * k, matrix_of(i, b_batch, both) * k * n});
}

}  // namespace graft
