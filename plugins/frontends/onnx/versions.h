// The differences between versions of ONNX's ops.
#pragma once

#include "draft.h"

namespace graft::onnx {

inline constexpr int64_t newest_opset = 27;

// Respells a node of the given opset as one of the newest. May add nodes that feed it.
void upgrade(Draft& node, int64_t opset);

}  // namespace graft::onnx
