// Why a layout conversion or a transfer is in the graph, for `graft inspect`.
#pragma once

#include "runtime/executors.h"

namespace graft {

// Who gives its input in which state, and who needs it in another. Empty for any other node.
std::string reason_for(const ir::Node& node, const Executors& executors);

}  // namespace graft
