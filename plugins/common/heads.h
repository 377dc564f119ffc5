// Where an operand of graft.Attention keeps the matrix [tokens, depth] that each query head uses.
#pragma once

#include <graft/shape.h>

namespace graft {

class HeadMatrices {
 public:
  // `shape` is [batch, tokens, heads * depth], or [batch, groups, tokens, depth] as in a cache,
  // where the heads of a group share one matrix.
  HeadMatrices(const Sizes& shape, int64_t heads)
      : tokens(shape[shape.size() - 2]),
        depth(shape.size() == 3 ? shape.back() / heads : shape.back()),
        token_step(shape.back()),
        item_step_(product(shape.slice(1))),
        group_step_(shape.size() == 3 ? depth : tokens * depth),
        group_size_(shape.size() == 3 ? 1 : heads / shape[1]) {}

  int64_t offset(int64_t item, int64_t head, int64_t token = 0) const {
    return item * item_step_ + head / group_size_ * group_step_ + token * token_step;
  }

  int64_t tokens, depth, token_step;

 private:
  int64_t item_step_, group_step_, group_size_;
};

}  // namespace graft
