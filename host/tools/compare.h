// Whether a result is the expected one.
#pragma once

#include <graft/tensor.h>

namespace graft::tools {

// A floating element may be off by the sum of the two. Other types must match exactly.
struct Tolerance {
  double relative = 1e-3;    // Of the expected element.
  double of_largest = 1e-5;  // Of the largest finite expected element.
};

// Nothing when they agree; else words to follow the tensor's name. NaN equals NaN.
std::optional<std::string> difference(Tensor actual, Tensor expected,
                                      const Tolerance& tolerance = {});

}  // namespace graft::tools
