#pragma once

#include "runtime/program.h"

namespace graft {

// Fails if any of the compiled kernels would get an address that it cannot read.
void check_devices(const Program& program);

}  // namespace graft
