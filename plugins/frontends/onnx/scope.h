// Reads the nodes of an ONNX graph or function into a Graft graph.
#pragma once

#include <tuple>
#include <unordered_map>

#include "draft.h"
#include "proto.h"

namespace graft::onnx {

// A node's attributes by name, with references to a caller's attributes resolved.
using Settings = std::map<std::string_view, const proto::Attribute*>;

// What all the scopes of one model share.
struct Import {
  using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;

  Import(const proto::Model& model, std::string model_path);

  std::string path;
  std::optional<int64_t> opset;                             // Of ONNX's own domain.
  std::map<FunctionKey, const proto::Function*> functions;  // By domain, name and overload.
  size_t inlined_nodes = 0;
  int64_t target_opset = 0;  // In which the model will be written; 0 if it will not.
};

// The values that the nodes of one ONNX graph, or of one call of a function, can name.
class Scope {
 public:
  Scope(Import& import, Builder builder) : import_(import), builder_(builder) {}

  const Builder& builder() const { return builder_; }
  // A scope in the same function that builds a new subgraph, and knows no values yet.
  Scope for_subgraph() const;

  // `define` also gives the value that name.
  void define(std::string_view name, Value value);
  void bind(std::string_view name, Value value) { values_[name] = value; }
  // False for an input of a function that the caller omitted.
  Value find(std::string_view name) const;

  // Adds the initializers and nodes. The graph's inputs and captures must be known here.
  void read(const proto::Graph& graph);
  // The values of the graph's outputs, once it is read.
  std::vector<Value> results(const proto::Graph& graph) const;

 private:
  struct Call {
    const proto::Function* function;
    const Call* caller;
    Settings settings;
    std::string prefix;  // For the names of its nodes and values.
  };

  Scope nested(Builder builder, const Call* call) const;
  std::string qualified(std::string_view name) const;
  int64_t opset() const;
  Settings settings_of(const proto::Node& node) const;

  void initialize(std::string_view name, Value constant);
  void read(const proto::Node& node);
  std::vector<Value> add_op(const proto::Node& node, const std::vector<Value>& inputs) const;
  std::vector<Value> inline_call(const proto::Function& function, const proto::Node& node,
                                 const std::vector<Value>& inputs) const;

  // For a model that will be written; see faithful.h.
  void note_declared_types(const proto::Graph& graph);
  std::vector<Value> add_faithfully(const proto::Node& node,
                                    const std::vector<Value>& inputs) const;
  std::vector<Value> add_verbatim(const proto::Node& node, const std::vector<Value>& inputs,
                                  std::vector<Value> twins) const;

  Import& import_;
  Builder builder_;
  const Call* call_ = nullptr;
  int depth_ = 0;
  std::unordered_map<std::string_view, Value> values_;
  std::unordered_map<std::string_view, std::string_view> declared_;  // TypeProtos.
};

}  // namespace graft::onnx
