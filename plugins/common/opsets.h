// Which of ONNX's ops a file of some opset can hold.
#pragma once

#include <graft/graph.h>

namespace graft {

// The key, in a model's metadata, of the opset in which it will be written.
inline constexpr const char* target_opset_key = "target_opset";

// The first opset with the op. Those that opset 7 has count as ever present.
int64_t first_opset_of(std::string_view op);

// Whether a rewrite may add one of ONNX's ops. It always may, unless the model is to be written.
bool can_write(Graph any, std::string_view op);

}  // namespace graft
