// The messages of onnx.proto, as far as Graft needs them. All views point into the file.
#pragma once

#include <graft/type.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graft::onnx::proto {

// Of subgraphs and function calls. It keeps a damaged file from overflowing the stack.
inline constexpr int max_depth = 64;

using Names = std::vector<std::string_view>;
using Entries = std::map<std::string_view, std::string_view>;
using Opsets = std::map<std::string_view, int64_t>;  // By domain; ONNX's own is "".

struct Tensor {
  std::string_view name;
  int64_t data_type = 0;
  std::vector<int64_t> dims;
  std::optional<std::string_view> raw_data;
  bool is_external = false;
  Entries external_data;
  std::string_view message;  // The typed storage fields are decoded from here, when needed.
};

struct SparseTensor {
  Tensor values;
  Tensor indices;
  std::vector<int64_t> dims;
};

struct ValueInfo {
  std::string_view name;
  Type type;  // Undefined if it is missing, or of a kind that Graft lacks.
};

struct Graph;

struct Attribute {
  // With ONNX's numbers.
  enum class Kind : uint8_t {
    undefined,
    real,
    integer,
    text,
    tensor,
    graph,
    reals,
    integers,
    texts,
    sparse_tensor = 11,
    type = 13
  };

  std::string_view name;
  std::string_view message;
  std::string_view reference;  // In a function: the caller's attribute that this one stands for.
  Kind kind = Kind::undefined;
  // A single value is a list of one.
  std::vector<float> reals;
  std::vector<int64_t> integers;
  std::vector<std::string> texts;
  std::shared_ptr<Tensor> tensor;
  std::shared_ptr<SparseTensor> sparse_tensor;
  std::shared_ptr<Graph> graph;
};

struct Node {
  std::string name;  // If the file gives none, the op and the node's place in the file.
  std::string_view domain;
  std::string_view op;
  std::string_view overload;
  Names inputs;  // An omitted input or output has an empty name.
  Names outputs;
  std::vector<Attribute> attributes;
};

struct Graph {
  std::string_view name;
  std::string_view message;
  std::vector<ValueInfo> inputs;  // Without those that have an initializer.
  std::vector<ValueInfo> all_inputs;
  std::vector<ValueInfo> outputs;
  std::vector<Tensor> initializers;
  std::vector<SparseTensor> sparse_initializers;
  std::vector<Node> nodes;  // Producers first.
  Names captures;           // What it and its subgraphs use but do not define.
};

struct Function {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  Opsets opsets;
  std::vector<Attribute> defaults;
  Graph body;
};

struct Model {
  int64_t ir_version = 0;
  std::string_view producer_name;
  std::string_view domain;
  std::string_view description;
  int64_t version = 0;
  Entries metadata;
  Opsets opsets;
  Graph graph;
  std::vector<Function> functions;
};

Model parse_model(std::string_view bytes);
Tensor parse_tensor(std::string_view bytes);

}  // namespace graft::onnx::proto
