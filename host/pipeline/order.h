#pragma once

#include "pipeline/pipeline.h"

namespace graft {

// The one property of a graph that the host itself knows: no input expects another shape than its
// producer gives.
inline constexpr const char* edges_agree = "edges-agree";

// Fails unless each pass, and after them each executor, finds the graph properties that it needs.
void check_order(const Pipeline& pipeline);

}  // namespace graft
