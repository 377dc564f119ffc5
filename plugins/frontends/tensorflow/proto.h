// The messages of a GraphDef, as far as Graft needs them. All views point into the file.
#pragma once

#include <graft/builder.h>

#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace graft::tensorflow::proto {

// A single value is a list of one.
struct Attribute {
  std::vector<int64_t> integers;  // Also bools and element types.
  std::vector<float> reals;
  std::vector<std::string_view> texts;
  std::vector<std::string_view> functions;
  std::string_view shape;  // These two are messages, decoded when they are needed.
  std::string_view tensor;
};

// "node" or "node:1" or, within a function, "node:group:1".
struct Reference {
  explicit Reference(std::string_view text);

  std::string_view node;
  std::string_view group;
  size_t index = 0;
};

struct Node {
  bool is_switch() const { return op == "Switch" || op == "_SwitchN"; }

  std::string_view name;
  std::string_view op;
  std::vector<Reference> inputs;
  std::vector<std::string_view> controls;
  std::map<std::string_view, Attribute> attributes;
};

struct Graph {
  // Null for an argument of a function.
  const Node* find(std::string_view name) const;

  std::vector<Node> nodes;
  std::unordered_map<std::string_view, size_t> places;  // Of the nodes, by name.
  std::vector<std::string_view> arguments;              // Of a function.
};

struct Function {
  Graph body;
  std::vector<std::string_view> result_names;
  std::vector<Reference> results;
};

struct Model {
  Graph graph;
  std::map<std::string_view, Function> functions;
  int64_t producer = 0;
};

Model parse_model(std::string_view bytes);
Node parse_node(std::string_view message);

// None for an unknown rank; -1 is an unknown size.
std::optional<Sizes> parse_shape(std::string_view message);
DType dtype_from(int64_t number);
Value add_constant(const Builder& builder, std::string_view tensor);

}  // namespace graft::tensorflow::proto
