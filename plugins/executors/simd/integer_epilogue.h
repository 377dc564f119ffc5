// What follows a product of bytes in its group. Each step is optional, but needs the Cast:
// QuantizeLinear(element-wise nodes(Cast(sums) * scale))
#pragma once

#include "epilogue.h"
#include "grid_source.h"

namespace graft::simd {

class IntegerEpilogue {
 public:
  static bool extends(const std::vector<Node>& group, Node next);
  static void choose_layouts(const Group& group, NodeLayouts& layouts);

  explicit IntegerEpilogue(const Group& group);

  bool takes_floats() const { return epilogue_.has_value(); }
  void check(const Operands& call, int64_t columns) const;

  // The output is a matrix with one column for each channel.
  struct Block {
    float* sums;  // Or int32. They may be overwritten.
    int64_t stride;
    int64_t row, rows, column, columns;
  };
  void run(const Call& call, const Block& block) const;

 private:
  int64_t channels_;
  std::optional<Operand> scale_;
  int64_t scale_step_ = 0;
  std::optional<Epilogue> epilogue_;
  std::optional<GridSource> result_;
};

}  // namespace graft::simd
