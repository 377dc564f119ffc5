#pragma once

#include <graft/abi.h>

namespace graft {

// The functions that plugins call.
const GraftHost& host_table();

}  // namespace graft
