#pragma once

#include "pipeline/pipeline.h"

namespace graft {

// The text of a pipeline file that lists the same parts and options, and names no other file.
std::string flatten(const Pipeline& pipeline);

}  // namespace graft
