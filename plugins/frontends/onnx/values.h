// Files of test data: a TensorProto, SequenceProto, OptionalProto or MapProto.
#pragma once

#include <graft/frontend.h>

namespace graft::onnx {

// Nothing in a file tells the four apart, so it is a tensor unless the graph has an argument, whose
// type then says what it is.
Value read_value(const Source& source, const Builder& builder);

}  // namespace graft::onnx
