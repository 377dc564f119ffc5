#pragma once

#include <graft/graph.h>

namespace graft::onnx {

// Writes the model, and beside it `path`.data if it is too large for one file or was read from two.
void write_model(Graph graph, const std::string& path);

}  // namespace graft::onnx
