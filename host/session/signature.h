// A model's inputs and outputs as users see them.
#pragma once

#include <graft/session.h>

#include "ir/ir.h"

namespace graft {

ValueSignature signature_of(const std::string& name, const Type& type);

// Fails unless the tensor has the input's type, rank and fixed sizes.
void check_input(const ValueSignature& input, Tensor tensor);

class Signature {
 public:
  explicit Signature(const ir::Graph& graph);

  // Fails unless the tensors have the inputs' types, and agree on each named dimension.
  void check(std::span<const Tensor> tensors) const;

  std::vector<ValueSignature> inputs;
  std::vector<ValueSignature> outputs;

 private:
  struct Axis {
    size_t input, axis;
  };

  std::vector<std::pair<Axis, Axis>> equal_axes_;
};

size_t index_by_name(const std::vector<ValueSignature>& values, std::string_view name,
                     const char* kind);

}  // namespace graft
