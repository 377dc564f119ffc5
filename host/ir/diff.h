// What has changed between two graphs, as lines of the text form.
#pragma once

#include "ir/ir.h"

namespace graft::ir {

// The text form, with names that a change elsewhere leaves alone. Take it before the model is
// compiled into kernels, which drops constants.
std::string comparable_text(const Model& model);

// Lines that start with "- ", "+ " or, for the `context` lines around those, two spaces. It is
// empty if nothing has changed; a node that has only moved is no change.
std::string diff(std::string_view before, std::string_view after, size_t context = 1);

}  // namespace graft::ir
