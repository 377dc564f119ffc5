// Lets one sort serve all element types.
#pragma once

#include <graft/tensor.h>

namespace graft::generic::network {

// For reals, bools and strings.
bool has_order(DType dtype);

// A number for each element, that compares as the elements do. NaNs are equal, and above all else.
std::vector<uint64_t> order_keys(Tensor tensor);

}  // namespace graft::generic::network
