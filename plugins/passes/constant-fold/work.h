// A kernel cannot be stopped midway, so the work of a node is judged before it is computed.
#pragma once

#include <graft/graph.h>

namespace graft {

// Whether a node with constant inputs may need much more time than reading and writing its values.
bool takes_long(Node node);

}  // namespace graft
