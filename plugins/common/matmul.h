// MatMul's operands as batches of matrices: [batch..., m, k] times [batch..., k, n].
#pragma once

#include <graft/shape.h>

#include <vector>

namespace graft {

// By NumPy's rules: batches broadcast, and a vector is one row on the left, one column on the
// right.
Shape matmul_shape(const Shape& a, const Shape& b);

struct MatMulSizes {
  MatMulSizes(const Sizes& a, const Sizes& b);

  // Where each product of the batch finds its operands, in elements. Product i is at i * m * n.
  struct Offsets {
    int64_t a;
    int64_t b;
  };

  int64_t m;
  int64_t n;
  int64_t k;
  std::vector<Offsets> batch;
};

}  // namespace graft
