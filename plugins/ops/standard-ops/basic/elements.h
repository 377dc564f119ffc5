// Element-wise ops on the symbolic contents of short tensors. What cannot be proved is unknown.
#pragma once

#include "basic/rules.h"

namespace graft::ops::basic {

// One element of the output, from the matching one of each input.
using ElementRule = Dim (*)(std::span<const Dim> inputs);

// Null for an op that has none.
ElementRule element_rule(std::string_view op);

// The elements of `input` broadcast to a short `shape`; none if nothing is known of them.
std::optional<Dims> broadcast_elements(const Type& input, const Shape& shape);

// `output`, with the elements that `rule` makes of the op's inputs.
Type apply_element_rule(ElementRule rule, const Inference& op, const Type& output);

// What an element becomes in a tensor of `dtype`. A size is taken to fit int32.
Dim cast_element(Dim element, DType dtype);

}  // namespace graft::ops::basic
