// Element-wise nodes as one pass over memory: each operation in turn, on pieces that stay in cache.
#pragma once

#include "group.h"
#include "vector/routines.h"

namespace graft::simd {

// None unless the node is element-wise, in float32, and has a routine.
std::optional<Operation> operation_of(Node node);
// The inputs that the operation reads as vectors.
std::vector<Value> operands_of(Node node);

class Chain {
 public:
  static constexpr size_t longest = 12;
  using Externals = std::array<Rows, 2 * longest>;

  Chain() = default;
  // Appends to `externals` the values that the nodes read from outside.
  Chain(std::span<const Node> nodes, std::vector<Value>& externals);

  bool empty() const { return instructions_.empty(); }
  // The output may be one of the externals.
  void run(const Externals& externals, float* output, int64_t output_stride, int64_t rows,
           int64_t columns) const;

 private:
  struct Source {
    bool is_external;
    size_t index;  // Otherwise, of a temporary.
  };
  struct Instruction {
    Operation operation;
    Source a, b;
    size_t temporary;
  };

  std::vector<Instruction> instructions_;
};

}  // namespace graft::simd
