#pragma once

#include "runtime/program.h"

namespace graft {

// Each plan stores the values that follow from shapes, so only small ones count as such.
inline constexpr int64_t largest_planned_value = 64;

// Sets each step's timing, and starts a segment wherever planning must wait for a run: at a value
// that a shape rule needs, or at a shape that only a kernel finds.
void divide_into_segments(Program& program);

}  // namespace graft
