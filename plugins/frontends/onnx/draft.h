#pragma once

#include <graft/builder.h>

namespace graft::onnx {

// One of the file's nodes, on its way into the graph.
struct Draft : NodeSpec {
  Builder builder;

  Value input(size_t index) const { return index < inputs.size() ? inputs[index] : Value(); }
  Value required_input(size_t index) const {
    require(bool(input(index)), "input ", index, " is missing");
    return inputs[index];
  }
  void set_input(size_t index, Value value) {
    if (inputs.size() <= index) inputs.resize(index + 1);
    inputs[index] = value;
  }

  Value ints(std::initializer_list<int64_t> items) const { return builder.list(Sizes(items)); }

  // Adds a node that does part of this one's work, under the same name.
  Value add_step(std::string step, std::vector<Value> operands, Attributes settings = {}) const {
    NodeSpec spec{std::move(step), std::move(operands), std::move(settings)};
    spec.name = name;
    return builder.add(spec).output();
  }

  std::vector<Value> finish() const { return builder.add(*this).outputs(); }
};

}  // namespace graft::onnx
