// Turns ONNX's tensors into constants. External data is sought beside the file at `path`.
#pragma once

#include <graft/builder.h>

#include "proto.h"

namespace graft::onnx {

Value add_constant(const Builder& builder, const proto::Tensor& tensor, const std::string& path);
Value add_constant(const Builder& builder, const proto::SparseTensor& sparse,
                   const std::string& path);

}  // namespace graft::onnx
