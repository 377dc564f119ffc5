// Turns ONNX's tensors into constants. External data is sought beside the file at `path`.
#pragma once

#include <graft/builder.h>

#include "proto.h"

namespace graft::onnx {

// In a file. In memory, each element has a whole byte.
size_t elements_per_byte(DType dtype);

Value add_constant(const Builder& builder, const proto::Tensor& tensor, const std::string& path);
Value add_constant(const Builder& builder, const proto::SparseTensor& sparse,
                   const std::string& path);

}  // namespace graft::onnx
