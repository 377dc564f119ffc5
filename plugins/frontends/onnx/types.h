#pragma once

#include <graft/type.h>

#include <string_view>

namespace graft::onnx {

// Reads a TypeProto. Maps, opaque types and sparse tensors give the undefined type.
Type parse_type(std::string_view message);

}  // namespace graft::onnx
