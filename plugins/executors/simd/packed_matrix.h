// The right operand of a product, in the order that its kernels read.
#pragma once

#include <vector>

#include "balance.h"

namespace graft::simd {

// How many of its rows a product takes in one pass.
int64_t pass_length(int64_t depth);

// A depth x columns matrix, cut into panels of nearly equal width. It does not own its memory.
class PackedMatrix {
 public:
  static int64_t size(int64_t depth, int64_t columns) {
    return depth * round_up(columns, line_floats);
  }

  PackedMatrix() = default;
  PackedMatrix(int64_t depth, int64_t columns, float* memory);

  // Element (k, n) is source[k * row_stride + n * column_stride]; one of the strides is 1.
  void pack(const float* source, int64_t row_stride, int64_t column_stride) const;
  // From [column][input][tap], for rows in the order [tap][input].
  void pack_by_tap(const float* source, int64_t taps) const;
  // For packed weights that will meet many rows: readies them for paired products, if those pay.
  void balance(WeightPool& pool);
  // Stores packed weights by column instead, if they have too few to fill a vector. Then a
  // product's output rows must adjoin.
  void turn_if_narrow();
  float at(int64_t k, int64_t n) const;

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  std::span<const Panel> panels() const { return panels_; }
  float* data() const { return memory_; }
  const Balance* balance() const { return balance_.get(); }  // Or null.
  bool is_turned() const { return is_turned_; }

 private:
  int64_t depth_ = 0, columns_ = 0;
  float* memory_ = nullptr;
  std::vector<Panel> panels_;
  std::shared_ptr<const Balance> balance_;
  bool is_turned_ = false;
};

}  // namespace graft::simd
