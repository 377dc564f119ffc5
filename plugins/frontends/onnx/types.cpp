// The numbers in the switches are the field numbers of onnx.proto.
#include "types.h"

#include "common/wire_fields.h"

namespace graft::onnx {
namespace {

constexpr int max_containers = 3;  // As many as a DType has room for.

// Exporters write these for any size that varies, so two such dimensions need not be equal.
bool is_placeholder(std::string_view name) {
  return name == "None" || name.find_first_not_of("?*-0123456789") == std::string_view::npos;
}

Dim dimension(std::string_view message) {
  Dim dim = Dim::unknown();
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1:
        if (const int64_t size = fields.integer(); size >= 0) dim = size;
        break;
      case 2:
        if (const auto name = fields.bytes(); !is_placeholder(name))
          dim = Dim::symbol(std::string(name));
        break;
      default: fields.skip();
    }
  }
  return dim;
}

Shape shape(std::string_view message) {
  Shape shape;
  for (Fields fields(message); fields.next();) {
    if (fields.number() == 1) {
      shape.push_back(dimension(fields.bytes()));
    } else {
      fields.skip();
    }
  }
  return shape;
}

Type tensor_type(std::string_view message) {
  int64_t element = 0;
  std::optional<Shape> dims;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: element = fields.integer(); break;
      case 2: dims = shape(fields.bytes()); break;
      default: fields.skip();
    }
  }
  if (element == 0) return {};
  const Type type(element_type(element));
  return dims ? type.with_shape(*dims) : type;
}

Type any_type(std::string_view message, int depth);

Type container_type(DType container, std::string_view message, int depth, uint32_t field = 1) {
  require(depth < max_containers, "a type nests more than ", max_containers, " deep");
  for (Fields fields(message); fields.next(); fields.skip()) {
    if (fields.number() != field) continue;
    const DType inner = any_type(fields.bytes(), depth + 1).dtype();
    return inner == DType::undefined ? Type() : Type(nest(container, inner));
  }
  return {};
}

Type map_type(std::string_view message, int depth) {
  for (Fields fields(message); fields.next(); fields.skip()) {
    if (fields.number() != 1) continue;
    const DType keys = dtype_from_number(fields.integer());
    if (keys == DType::i64) return container_type(DType::integer_map, message, depth, 2);
    return keys == DType::string ? container_type(DType::string_map, message, depth, 2) : Type();
  }
  return {};
}

Type any_type(std::string_view message, int depth) {
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: return tensor_type(fields.bytes());
      case 4: return container_type(DType::sequence, fields.bytes(), depth);
      case 5: return map_type(fields.bytes(), depth);
      case 9: return container_type(DType::optional, fields.bytes(), depth);
      default: fields.skip();
    }
  }
  return {};
}

}  // namespace

DType element_type(int64_t number) {
  require(number != 27 && number != 28, "the element type ",
          number == 27 ? "float6e2m3" : "float6e3m2",
          " is not supported; export the model with floats of 4 or 8 bits");
  return dtype_from_number(number);
}

Type parse_type(std::string_view message) { return any_type(message, 0); }

}  // namespace graft::onnx
