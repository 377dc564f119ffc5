// Products with fewer multiplications, for processors whose adders would otherwise stand idle.
//
//   a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1          (Winograd, 1968)
//
// The last two terms belong to a row and to a column alone, so they are summed once. Of every three
// terms two are paired, which loads the adders and the multipliers equally.
//
// The sums lose no accuracy only if a and b are of one size. So the rows and columns of the weights
// are scaled to about 1 when they are packed, and each left row as it is read; all by powers of
// two.
#pragma once

#include "vector/products.h"
#include "weights.h"

namespace graft::simd {

class Balance {
 public:
  // Whether pairing saves more than it costs to scale the left rows.
  static bool pays(int64_t depth, int64_t columns);

  // Scales the weights where they lie. A pass of the product covers `pass_length` rows of them.
  Balance(std::span<const Panel> panels, int64_t depth, int64_t columns, int64_t pass_length,
          WeightPool& pool);

  // A weight is what lies in its place, times both factors.
  const float* row_factors() const { return memory_.get(); }
  const float* column_factors() const { return row_factors() + padded_depth_; }
  const float* column_terms(int64_t pass) const {
    return column_factors() + (pass + 1) * padded_columns_;
  }
  // Not where a small result could drown in the rounding of large ones, as with sparse weights.
  bool allows_pairs() const { return allows_pairs_; }

 private:
  int64_t padded_depth_, padded_columns_;
  Floats memory_;
  bool allows_pairs_ = true;
};

}  // namespace graft::simd
