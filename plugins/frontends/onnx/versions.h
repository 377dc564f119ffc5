// The differences between versions of ONNX's ops.
#pragma once

#include "draft.h"

namespace graft::onnx {

inline constexpr int64_t newest_opset = 29;

// Respells a node of the given opset as one of the newest. May add nodes that feed it.
void upgrade(Draft& node, int64_t opset);

// The reverse, for a draft made from its `origin`. Fails if the opset has no such node.
void downgrade(Draft& node, int64_t opset);

bool differs_between(std::string_view op, int64_t older, int64_t newer);

}  // namespace graft::onnx
