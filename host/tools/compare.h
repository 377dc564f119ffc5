// Whether a result is the expected one.
#pragma once

#include <graft/tensor.h>

namespace graft::tools {

// A floating element may be off by the sum of the two. Other types must match exactly.
struct Tolerance {
  double relative = 1e-3;    // Of the expected element.
  double of_largest = 1e-5;  // Of the largest finite expected element.
};

// Folded weights round differently, and a deep network adds that up.
inline constexpr Tolerance after_optimizing{.relative = 1e-3, .of_largest = 1e-4};

// The root mean square of the differences, over that of the expected elements. It is infinite where
// the two differ in more than finite numbers.
double relative_error(Tensor actual, Tensor expected);

// Nothing when they agree; else words to follow the tensor's name. NaN equals NaN.
std::optional<std::string> difference(Tensor actual, Tensor expected,
                                      const Tolerance& tolerance = {});

}  // namespace graft::tools
