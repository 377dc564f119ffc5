// Element-wise nodes as one pass over memory: each operation in turn, on pieces that stay in cache.
#pragma once

#include "group.h"
#include "vector/routines.h"

namespace graft::simd {

// None unless the node is element-wise, in float32, and has a routine.
std::optional<Operation> operation_of(Node node);
// The inputs that the operation reads as vectors.
std::vector<Value> operands_of(Node node);

// Computes in floats. Bools, bytes and float16 are converted as they are read and written.
class Chain {
 public:
  static constexpr size_t longest = 12;
  static constexpr size_t most_externals = 3 * longest;

  // Like Rows, in the elements of its own type.
  struct External {
    const void* data;
    int64_t stride;
    int64_t step;
  };
  using Externals = std::array<External, most_externals>;

  // Those with an operation_of, and Where, comparisons, logic and Cast.
  static bool takes(Node node);
  // Whether the node's result is not what the chain holds for it, until that is written.
  static bool ends_with(Node node);
  // Constants must be given as floats.
  static DType dtype_read(Value external);

  Chain() = default;
  // Appends to `externals` the values that the nodes read from outside.
  Chain(std::span<const Node> nodes, std::vector<Value>& externals);

  bool empty() const { return instructions_.empty(); }
  // The output may be one of the externals. Unless it is float32, its rows must adjoin.
  void run(const Externals& externals, void* output, int64_t output_stride, int64_t rows,
           int64_t columns) const;

 private:
  struct Source {
    bool is_external;
    size_t index;  // Otherwise, of a temporary.
    DType dtype = DType::f32;
  };
  struct Instruction {
    Operation operation;  // Unless it selects, from three sources.
    size_t temporary;
    size_t source_count;
    std::array<Source, 3> sources;
  };

  std::vector<Instruction> instructions_;
  DType output_dtype_ = DType::f32;
};

}  // namespace graft::simd
