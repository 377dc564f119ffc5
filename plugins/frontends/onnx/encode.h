// Graft's tensors, types and attributes as the messages of onnx.proto.
#pragma once

#include <graft/graph.h>

#include "message.h"

namespace graft::onnx {

// The elements as raw_data holds them: the tensor's own bytes, or else packed into `storage`.
std::string_view raw_data_of(Tensor tensor, std::string& storage);

// A TensorProto with no elements yet.
Message encode_tensor_head(std::string_view name, DType dtype, Ints dims);
// Borrows from the tensor.
Message encode_tensor(std::string_view name, Tensor tensor, Ints dims);

// A dimension that varies keeps what `declared`, a TypeProto, says of it.
Message encode_type(const Type& type, std::string_view declared = {});

Message encode_attribute(const GraftAttribute& attribute);
Message encode_tensor_attribute(std::string_view name, const Message& tensor);
Message encode_graph_attribute(std::string_view name, const Message& graph);

}  // namespace graft::onnx
