#pragma once

#include <graft/type.h>

#include <string_view>

namespace graft::onnx {

// Fails, with its name, for an element type of ONNX's that the plugin ABI lacks.
DType element_type(int64_t number);

// Reads a TypeProto. Maps, opaque types and sparse tensors give the undefined type.
Type parse_type(std::string_view message);

}  // namespace graft::onnx
