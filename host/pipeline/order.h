#pragma once

#include "pipeline/pipeline.h"

namespace graft {

// Fails unless each pass, and after them each executor, finds the graph properties that it needs.
void check_order(const Pipeline& pipeline);

}  // namespace graft
