// The numbers are the field numbers of onnx.proto.
#include "encode.h"

#include "proto.h"
#include "tensors.h"

namespace graft::onnx {
namespace {

using Kind = proto::Attribute::Kind;

// The first element has a byte's lowest bits.
std::string packed(std::string_view elements, size_t per_byte) {
  const size_t bits = 8 / per_byte;
  std::string bytes((elements.size() + per_byte - 1) / per_byte, '\0');
  for (size_t i = 0; i < elements.size(); ++i) {
    const int element = elements[i] & ((1 << bits) - 1);
    bytes[i / per_byte] = static_cast<char>(bytes[i / per_byte] | element << (i % per_byte * bits));
  }
  return bytes;
}

Message encode_dim(Dim dim, std::string_view declared) {
  if (dim.is_static()) return Message().integer(1, dim.value());
  return Message().copy(declared);
}

Message attribute_head(std::string_view name, Kind kind) {
  return Message().bytes(1, name).integer(20, static_cast<int64_t>(kind));
}

template <class T>
std::span<const T> items_of(const GraftAttribute& attribute) {
  return {static_cast<const T*>(attribute.items), attribute.count};
}

}  // namespace

std::string_view raw_data_of(Tensor tensor, std::string& storage) {
  const std::string_view bytes(tensor.data<char>(), tensor.byte_size());
  const size_t per_byte = elements_per_byte(tensor.dtype());
  return per_byte > 1 ? storage = packed(bytes, per_byte) : bytes;
}

Message encode_tensor_head(std::string_view name, DType dtype, Ints dims) {
  Message message;
  for (const int64_t size : dims) message.integer(1, size);
  return message.integer(2, static_cast<int64_t>(dtype)).bytes(8, name);
}

Message encode_tensor(std::string_view name, Tensor tensor, Ints dims) {
  require(!is_container(tensor.dtype()), "ONNX has no constant ", tensor.dtype());
  Message message = encode_tensor_head(name, tensor.dtype(), dims);
  if (tensor.dtype() == DType::string) {
    for (const auto& [data, size] : tensor.span<const GraftString>())
      message.bytes(6, {data, size});
    return message;
  }
  std::string storage;
  const std::string_view bytes = raw_data_of(tensor, storage);
  return storage.empty() ? message.borrowed(9, bytes) : message.bytes(9, bytes);
}

Message encode_type(const Type& type, std::string_view declared) {
  const DType dtype = type.dtype();
  if (is_container(dtype)) {
    const Message inner = encode_type(Type(inner_of(dtype)));
    if (!is_map(dtype))
      return Message().message(outer_of(dtype) == DType::sequence ? 4 : 9,
                               Message().message(1, inner));
    const DType key = outer_of(dtype) == DType::string_map ? DType::string : DType::i64;
    return Message().message(5, Message().integer(1, static_cast<int64_t>(key)).message(2, inner));
  }

  Message tensor;
  tensor.integer(1, static_cast<int64_t>(dtype));
  if (type.has_rank()) {
    auto dims = all_fields(field_at(declared, {1, 2}), 1);
    if (dims.size() != type.rank()) dims.assign(type.rank(), {});
    Message shape;
    for (size_t axis = 0; axis < dims.size(); ++axis)
      shape.message(1, encode_dim(type.shape()[axis], dims[axis]));
    tensor.message(2, shape);
  }
  return Message().copy(declared, {1}).message(1, tensor);
}

Message encode_attribute(const GraftAttribute& attribute) {
  constexpr std::array kinds{Kind::undefined, Kind::integer, Kind::real, Kind::text,
                             Kind::integers,  Kind::reals,   Kind::texts};
  const Kind kind = kinds.at(attribute.kind);
  Message message = attribute_head(attribute.name, kind);
  if (kind == Kind::integer || kind == Kind::integers) {
    for (const int64_t item : items_of<int64_t>(attribute))
      message.integer(kind == Kind::integer ? 3 : 8, item);
  } else if (kind == Kind::real || kind == Kind::reals) {
    for (const float item : items_of<float>(attribute))
      message.real(kind == Kind::real ? 2 : 7, item);
  } else {
    for (const auto& [data, size] : items_of<GraftString>(attribute))
      message.bytes(kind == Kind::text ? 4 : 9, {data, size});
  }
  return message;
}

Message encode_tensor_attribute(std::string_view name, const Message& tensor) {
  return attribute_head(name, Kind::tensor).message(5, tensor);
}

Message encode_graph_attribute(std::string_view name, const Message& graph) {
  return attribute_head(name, Kind::graph).message(6, graph);
}

}  // namespace graft::onnx
