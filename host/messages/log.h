#pragma once

#include <graft/abi.h>

namespace graft {

// To stderr. GRAFT_LOG=debug or info shows more than warnings.
void write_log(GraftLogLevel level, const char* message);

}  // namespace graft
