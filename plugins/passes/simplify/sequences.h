#pragma once

#include <graft/pass.h>

namespace graft {

// Rules that take values past a sequence, which would forget their shapes. They may drop operands.
std::vector<Rule> sequence_rules();

}  // namespace graft
