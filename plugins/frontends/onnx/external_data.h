// Tensors whose bytes lie in other files.
#pragma once

#include <graft/graph.h>

#include "proto.h"

namespace graft::onnx {

// Finds `size` bytes where a tensor's entries say, which must be within the model's folder.
std::string_view external_bytes(Graph graph, const std::string& model_path,
                                const proto::Entries& entries, size_t size);

}  // namespace graft::onnx
