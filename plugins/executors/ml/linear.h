// What linear models and support vector machines share. All of it is in float32.
#pragma once

#include "matrix.h"
#include "scores.h"

namespace graft::ml {

inline std::vector<float> floats_of(Node node, const char* name) {
  return {node.reals(name).begin(), node.reals(name).end()};
}

// Fails unless the attribute is a matrix with a column for each of the input's features.
inline void require_matrix(const Inference& op, const char* name, int64_t rows) {
  const int64_t size = std::ssize(op.reals(name));
  require(rows > 0 && size > 0 && size % rows == 0, "its ", size, ' ', name, " do not make ", rows,
          " rows");
  const Dim features = op.input(0).dim(-1);
  require(!differ(features, size / rows), "its input has ", features, " features; it needs ",
          size / rows);
}

inline void require_size(const Inference& op, const char* name, int64_t wanted) {
  require(std::ssize(op.reals(name)) >= wanted, "it has ", op.reals(name).size(), ' ', name,
          " and needs ", wanted);
}

inline constexpr int64_t block_rows = 16;

// Calls `score(call, row, x, spare)` for each row, with `spare_count` floats to work in. These
// start with the matrix's sums for the row.
template <class Score>
Kernel row_kernel(Matrix matrix, size_t spare_count, Score score) {
  const size_t stride = spare_count + Matrix::panel_rows;
  const size_t each = block_rows * stride + 16;  // Workers share no cache line.
  return {[=, matrix = std::move(matrix), score = std::move(score)](const Preparation& op) {
    op.need_scratch(op.threads() * each * sizeof(float));
    op.run([=, &matrix, &score](const Call& call) {
      const Rows<float> x(call.input(0));
      const int64_t blocks = (x.count() + block_rows - 1) / block_rows;
      for_each_item(call, blocks, block_rows * matrix.size(), [&](int64_t index, size_t worker) {
        const int64_t first = index * block_rows, count = std::min(block_rows, x.count() - first);
        float* spare = call.scratch<float>() + worker * each;
        matrix.sum_rows(x[first].data(), count, spare, stride);
        for (int64_t row = first; row < first + count; ++row, spare += stride)
          score(call, row, x[row], std::span(spare, spare_count));
      });
    });
  }};
}

// There is a row of coefficients for each intercept. One row may serve two classes.
Kernel classifier_kernel(Node node, const std::vector<float>& intercepts);

}  // namespace graft::ml
