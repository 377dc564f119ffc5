#pragma once

#include "pipeline/description.h"

namespace graft {

// The entry's options over the part's defaults. Each must have the type of its default.
Attributes resolve_options(const Entry& entry, const GraftPart& part);

}  // namespace graft
