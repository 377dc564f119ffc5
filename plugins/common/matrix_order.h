// The order in which FusedMatMul reads an operand's axes, for its shape rule and its expansion.
#pragma once

#include <graft/shape.h>

#include <numeric>

namespace graft {

// With `moves_batch`, the operand has its rows before the batch's axes.
inline Sizes matrix_order(size_t rank, bool is_transposed, bool moves_batch) {
  Sizes order = Sizes::filled(rank, 0);
  std::iota(order.begin(), order.end(), 0);
  if (rank < 2) return order;
  if (moves_batch) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (is_transposed) std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

}  // namespace graft
