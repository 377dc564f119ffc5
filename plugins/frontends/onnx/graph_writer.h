// Writes a graph's nodes, constants and subgraphs as the fields of a GraphProto.
#pragma once

#include <set>
#include <unordered_set>

#include "faithful.h"
#include "message.h"

namespace graft::onnx {

// Hands out names that are unique in the whole model.
class Names {
 public:
  void reserve(std::string_view name) { taken_.emplace(name); }
  std::string fresh(std::string_view wanted);

 private:
  std::unordered_set<std::string> taken_;
  size_t count_ = 0;
};

// Constants by their contents, so that equal ones are written once.
using ConstantNames =
    std::map<std::tuple<DType, std::vector<int64_t>, std::string_view>, std::string>;

// What all the graphs of one model share.
struct Export {
  int64_t opset;
  bool omits_unnamed;  // Outputs with no name and no use: in an ONNX file, they were omitted.
  Names values, nodes;
  // Large constants. They belong to the model's own graph, where any subgraph can read them.
  std::vector<std::pair<std::string, Tensor>> weights;
  ConstantNames weight_names;
  Census census;
  std::set<std::string> domains;
};

class GraphWriter {
 public:
  GraphWriter(Export& shared, Graph graph) : shared_(shared), graph_(graph) {}

  // Gives one of the graph's own inputs its name.
  void name_argument(Value argument, const std::string& name) { names_[argument] = name; }
  void add_initializer(const std::string& name, Tensor tensor);
  // Adds the nodes, and gives the names of the results: those `wanted`, if any are.
  std::vector<std::string> write(const std::vector<std::string>& wanted = {});

  Message& message() { return message_; }

 private:
  std::vector<Draft> needed_nodes() const;
  Draft spelled(Node node) const;
  std::string name_of(Value value);
  std::string name_of_constant(Value constant);
  std::string name_of_output(Value output);
  void add_node(const Draft& draft);
  void add_identity(const std::string& input, const std::string& output);
  Message subgraph(Node parent, size_t index);

  Export& shared_;
  Graph graph_;
  Message message_;
  std::unordered_map<Value, std::string> names_;
  std::unordered_set<Value> captures_;
  ConstantNames constants_;
};

}  // namespace graft::onnx
