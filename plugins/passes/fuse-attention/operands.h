// The queries, keys and values of an attention, traced back from its products.
#pragma once

#include <graft/pass.h>

namespace graft::attention {

// Steps back over multiplications and divisions by a scalar, and gathers them in `scale`.
Value before_scaling(Value value, double& scale);

enum class Role : uint8_t { queries, keys, values };

struct Operand {
  Dim batch;
  int64_t heads;
  double scale;                                // Always 1 for the values.
  std::function<Value(const Builder&)> build;  // Gives it as graft.Attention wants it.
};

// From an operand of a MatMul, with heads as its axis 1 or, at rank 3, with one head.
std::optional<Operand> operand_of(Value value, Role role);

// How PyTorch transposes keys: through a Reshape that merges the batch and the heads, and back.
bool transpose_without_merging(Rewriter& rewriter, Node reshape);

}  // namespace graft::attention
