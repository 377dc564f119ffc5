// Which of ONNX's ops a file of some opset can hold.
#pragma once

#include <graft/graph.h>

namespace graft {

// The key, in a model's metadata, of the opset in which it will be written.
inline constexpr const char* target_opset_key = "target_opset";
// For a model that has none: the first with all the ops that TensorFlow commonly needs.
inline constexpr int64_t default_written_opset = 18;

inline constexpr int64_t no_opset = INT64_MAX;

// The first opset, from 7 on, that has the op; `no_opset` unless it is one of ONNX's own.
int64_t first_opset_of(std::string_view op);

// Whether a rewrite may add one of ONNX's ops. It always may, unless the model is to be written.
bool can_write(Graph any, std::string_view op);

}  // namespace graft
