// What the passes that rewrite computation share.
#pragma once

#include <graft/pass.h>

namespace graft {

// Declares that the pass adds nodes without formats or layouts, so it must run before they exist.
Pass before_layouts(Pass pass);

// Whether any graph of the model can make a dead value. A rewrite that drops an operand would then
// bring to life a result that should have died with it.
bool has_dead_values(Graph model);

// False unless the producer is an `op` that can run, and the value has no other use.
Node private_producer(Value value, std::string_view op);

// None unless the value is an int32, int64 or bool constant.
std::optional<std::vector<int64_t>> constant_integers(Value value);

// The number in a one-element constant, unless broadcasting with it could add axes to `partner`.
std::optional<double> scalar_beside(Value constant, Value partner);

struct ScalarOperand {
  Value other;
  double scalar;
};

// Matches Op(other, scalar) and, where the op commutes, Op(scalar, other).
std::optional<ScalarOperand> scalar_operand(Node node);

// For a mean over all the axes from some axis on, which keeps them as ones: that axis.
std::optional<size_t> first_averaged_axis(Node node);

}  // namespace graft
