// Which way a branch or a loop goes. Folding and the run time both ask here, so that they agree.
#pragma once

#include <graft/type.h>

namespace graft {

// Fails for a sequence or an optional.
void require_truth_value(DType dtype);

// A scalar is true unless it is zero or the empty string; any other tensor, unless it is empty.
bool truth_of(Tensor condition);

// None unless every tensor of the type has the same truth.
std::optional<bool> known_truth(const Type& condition);

// An index out of range takes a Case's last branch.
size_t branch_at(int64_t index, size_t branch_count);

}  // namespace graft
