// Translates a node's attributes. External data is sought beside the file at `path`.
#pragma once

#include "scope.h"

namespace graft::onnx {

// Skips graphs. Graft has no tensor attributes, so those follow the inputs, ordered by name.
// An op of ai.onnx.ml gets their names in "tensor_attributes".
void set_attributes(Draft& node, const Settings& settings, const std::string& path);

// The value of a Constant node.
Value constant_of(const Builder& builder, const Settings& settings, const std::string& path);

}  // namespace graft::onnx
