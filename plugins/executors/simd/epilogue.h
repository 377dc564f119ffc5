// The element-wise nodes after a product or a convolution, whose output is a matrix with one column
// for each channel. A bias, a residual, a simple activation and a scalar affine map are applied in
// registers; any others as a chain, while the block is still in cache.
#pragma once

#include "chain.h"

namespace graft::simd {

class Epilogue {
 public:
  // `channel_axis` counts from the end: -1 is the last.
  static bool accepts(Node anchor, size_t length, Node next, int64_t channel_axis);
  // Operands as large as the output must lie like it.
  static void choose_layouts(const Group& group, std::span<const Node> nodes, int64_t channel_axis,
                             const Placement& output, NodeLayouts& layouts);

  // `nodes` starts with the anchor. `bias` is the anchor's own, or empty.
  Epilogue(const Group& group, std::span<const Node> nodes, int64_t channel_axis,
           std::vector<float> bias);

  // Fails if a symbolic equality that the fusion relied on does not hold.
  void check(const Operands& call, int64_t count, int64_t columns) const;
  Finish finish(const Call& call) const;
  const float* bias() const { return finish_.bias; }  // Or null.
  bool has_chain() const { return !chain_.empty(); }
  // For a block that lies at `data`, and is at `offset`, in `column`, of the whole output.
  void run_chain(const Call& call, float* data, int64_t stride, int64_t offset, int64_t column,
                 int64_t rows, int64_t columns) const;

 private:
  enum class Extent : uint8_t { scalar, channel, whole, other };
  struct External {
    Operand operand;
    Extent extent;
  };

  static Extent extent_of(Value value, const Type& output, int64_t channel_axis);

  Finish finish_;
  Floats bias_;
  std::optional<Operand> residual_;
  Chain chain_;
  std::vector<External> externals_;  // Of the chain, after the block itself.
};

}  // namespace graft::simd
