#include "proto.h"

#include <bit>
#include <charconv>
#include <cstring>

#include "common/wire_fields.h"

namespace graft::tensorflow::proto {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors' bytes are copied as they are");

// A few bytes can describe a filled tensor of any size. Protobuf sets this limit for other ones.
constexpr int64_t max_tensor_bytes = int64_t{1} << 31;

struct ElementType {
  int64_t number;
  DType dtype;
  uint32_t field;  // Of a TensorProto that lists such elements.
};

constexpr uint32_t float_val = 5, double_val = 6, int_val = 7, string_val = 8, scomplex_val = 9,
                   dcomplex_val = 12, half_val = 13;

constexpr ElementType element_types[] = {{1, DType::f32, float_val},
                                         {2, DType::f64, double_val},
                                         {3, DType::i32, int_val},
                                         {4, DType::u8, int_val},
                                         {5, DType::i16, int_val},
                                         {6, DType::i8, int_val},
                                         {7, DType::string, string_val},
                                         {8, DType::c64, scomplex_val},
                                         {9, DType::i64, 10},
                                         {10, DType::boolean, 11},
                                         {14, DType::bf16, half_val},
                                         {17, DType::u16, int_val},
                                         {18, DType::c128, dcomplex_val},
                                         {19, DType::f16, half_val},
                                         {22, DType::u32, 16},
                                         {23, DType::u64, 17}};

const ElementType& element_type(int64_t number) {
  for (const ElementType& type : element_types)
    if (type.number == number) return type;
  fail("Graft has no match for TensorFlow's element type ", number);
}

// Each message or text in the field with this number.
std::vector<std::string_view> all_of(std::string_view message, uint32_t number) {
  std::vector<std::string_view> items;
  for (Fields fields(message); fields.next();)
    fields.number() == number ? items.push_back(fields.bytes()) : fields.skip();
  return items;
}

std::string_view one_of(std::string_view message, uint32_t number) {
  const auto items = all_of(message, number);
  return items.empty() ? "" : items.back();
}

int64_t integer_of(std::string_view message, uint32_t number) {
  for (Fields fields(message); fields.next(); fields.skip())
    if (fields.number() == number) return fields.integer();
  return 0;
}

void append_reals(std::vector<float>& reals, std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(float))
    std::memcpy(&reals.emplace_back(), &bytes[at], sizeof(float));
}

// An AttrValue and its ListValue number their fields alike, except for functions.
void read_values(std::string_view message, uint32_t function_field, Attribute& attribute) {
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 2: attribute.texts.push_back(fields.bytes()); break;
      case 3:
      case 5:
      case 6: fields.integers([&](int64_t item) { attribute.integers.push_back(item); }); break;
      case 4: append_reals(attribute.reals, fields.reals<float>()); break;
      case 7: attribute.shape = fields.bytes(); break;
      case 8: attribute.tensor = fields.bytes(); break;
      default: fields.skip();
    }
  }
  for (const auto function : all_of(message, function_field))
    attribute.functions.push_back(one_of(function, 1));
}

Graph parse_graph(std::string_view message, uint32_t node_field) {
  Graph graph;
  for (const auto item : all_of(message, node_field)) {
    const Node& node = graph.nodes.emplace_back(parse_node(item));
    require(!node.name.empty() && !node.op.empty(), "a node has no name or no op");
    require(graph.places.emplace(node.name, graph.nodes.size() - 1).second,
            "two nodes are named \"", node.name, '"');
  }
  return graph;
}

void add_function(std::string_view message, Model& model) {
  const std::string_view signature = one_of(message, 1);
  Function function{parse_graph(message, 3)};
  for (const auto argument : all_of(signature, 2))
    function.body.arguments.push_back(one_of(argument, 1));

  std::map<std::string_view, std::string_view> sources;
  for (const auto entry : all_of(message, 4)) sources[one_of(entry, 1)] = one_of(entry, 2);
  for (const auto result : all_of(signature, 3))
    function.results.emplace_back(sources[function.result_names.emplace_back(one_of(result, 1))]);
  model.functions[one_of(signature, 1)] = std::move(function);
}

// The bytes of the elements that a TensorProto lists one by one.
std::string listed_elements(std::string_view tensor, const ElementType& type) {
  std::string bytes;
  const auto append = [&](const auto& item) {
    bytes.append(reinterpret_cast<const char*>(&item), size_of(type.dtype));
  };
  for (Fields fields(tensor); fields.next();) {
    if (fields.number() != type.field) {
      fields.skip();
    } else if (type.field == float_val || type.field == scomplex_val) {
      bytes += fields.reals<float>();
    } else if (type.field == double_val || type.field == dcomplex_val) {
      bytes += fields.reals<double>();
    } else if (type.field == string_val) {
      const std::string_view text = fields.bytes();
      append(GraftString{text.data(), text.size()});
    } else {
      fields.integers(append);
    }
  }
  return bytes;
}

}  // namespace

Reference::Reference(std::string_view text) : node(text.substr(0, text.find(':'))) {
  if (node.size() == text.size()) return;
  const size_t last = text.rfind(':');
  if (last > node.size()) group = text.substr(node.size() + 1, last - node.size() - 1);
  const auto [end, error] = std::from_chars(text.begin() + last + 1, text.end(), index);
  require(error == std::errc() && end == text.end(), '"', text,
          "\" is no tensor's name, such as \"node\" or \"node:1\"");
}

const Node* Graph::find(std::string_view name) const {
  if (const auto found = places.find(name); found != places.end()) return &nodes[found->second];
  require(std::ranges::contains(arguments, name), "there is no node \"", name, '"');
  return nullptr;
}

Node parse_node(std::string_view message) {
  Node node{one_of(message, 1), one_of(message, 2)};
  // Variables are refused, so the forms of these ops that pass one on are no different.
  if (node.op.starts_with("Ref")) node.op.remove_prefix(3);
  for (const auto input : all_of(message, 3)) {
    if (input.starts_with('^')) {
      node.controls.push_back(input.substr(1));
    } else {
      node.inputs.emplace_back(input);
    }
  }
  // An Assert is not checked, so what it would print is not needed.
  if (node.op == "Assert" && !node.inputs.empty())
    node.inputs.erase(node.inputs.begin() + 1, node.inputs.end());
  for (const auto entry : all_of(message, 5)) {
    Attribute& attribute = node.attributes[one_of(entry, 1)];
    const std::string_view value = one_of(entry, 2);
    read_values(value, 10, attribute);
    read_values(one_of(value, 1), 9, attribute);
  }
  return node;
}

Model parse_model(std::string_view bytes) {
  Model model{parse_graph(bytes, 1)};
  for (const auto library : all_of(bytes, 2))
    for (const auto function : all_of(library, 1)) add_function(function, model);
  model.producer = integer_of(one_of(bytes, 4), 1);
  return model;
}

std::optional<Sizes> parse_shape(std::string_view message) {
  if (integer_of(message, 3) != 0) return std::nullopt;
  Sizes sizes;
  for (const auto dim : all_of(message, 2)) sizes.push_back(integer_of(dim, 1));
  return sizes;
}

DType dtype_from(int64_t number) { return element_type(number).dtype; }

Value add_constant(const Builder& builder, std::string_view tensor) {
  const ElementType& type = element_type(integer_of(tensor, 1));
  const auto shape = parse_shape(one_of(tensor, 2));
  if (!shape) fail("a constant has no shape");
  const size_t width = size_of(type.dtype);
  const int64_t count = describe_tensor(type.dtype, *shape, nullptr).count;
  require(count <= max_tensor_bytes / static_cast<int64_t>(width), "shape ", *shape,
          " is too large for a constant");
  const size_t size = count * width;

  const std::string_view content = one_of(tensor, 4);
  require(content.empty() || type.dtype != DType::string, "strings cannot be stored as raw bytes");
  std::string bytes = content.empty() ? listed_elements(tensor, type) : "";
  const size_t stored = content.size() + bytes.size();
  require(stored == size || (content.empty() && stored < size && stored % width == 0), "it has ",
          stored, " bytes of data; ", type.dtype, *shape, " needs ", size);
  if (type.dtype == DType::boolean) {
    bytes += content;
    for (char& item : bytes) item = static_cast<char>(item != 0);
  } else if (!content.empty()) {
    return builder.constant(type.dtype, *shape, content.data());
  }
  // The last element that is listed repeats to the end.
  if (bytes.empty()) bytes.resize(std::min(width, size));
  const Value constant = builder.constant(type.dtype, *shape);
  char* data = constant.constant().data<char>();
  char* end = std::ranges::copy(bytes, data).out;
  for (const char* last = end - std::min(width, size); end < data + size;)
    end = std::copy_n(last, std::min(end - last, data + size - end), end);
  // The host must see strings, to copy what they point to.
  return type.dtype == DType::string ? builder.constant(constant.constant()) : constant;
}

}  // namespace graft::tensorflow::proto
