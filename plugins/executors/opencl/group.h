// What the kernels are compiled from: a node or the body of a Fused one, and its operands.
#pragma once

#include <unordered_map>

#include "device.h"

namespace graft::opencl {

// An input of the node, or a constant that lies on the device since the model was loaded.
class Operand {
 public:
  Operand() = default;  // An omitted one.
  explicit Operand(size_t input) : input_(input) {}
  Operand(std::shared_ptr<void> constant, const Sizes& shape)
      : constant_(std::move(constant)), shape_(shape) {}

  explicit operator bool() const { return input_ || constant_; }
  // The host can make views only of its own values.
  std::optional<size_t> input() const { return input_; }

  Sizes shape(const Operands& op) const { return input_ ? op.input(*input_).shape() : shape_; }
  template <class T = std::byte>
  const T* data(const Call& call) const {
    return static_cast<const T*>(input_ ? call.input(*input_).data<void>() : constant_.get());
  }

 private:
  std::optional<size_t> input_;
  std::shared_ptr<void> constant_;
  Sizes shape_;
};

// The constants that are on the device, so that their readers share them.
using Weights = std::unordered_map<Value, std::weak_ptr<void>>;

class Group {
 public:
  Group(Node node, Device& device, Weights& weights)
      : device(device), nodes(members_of(node)), node_(node), weights_(weights) {}

  static std::vector<Node> members_of(Node node) {
    return node.is("Fused") ? node.subgraph(0).nodes() : std::vector{node};
  }

  Node first() const { return nodes.front(); }
  // For a value that no member produces.
  Operand operand(Value value) const;
  Operand input(size_t index) const { return operand(first().input(index)); }

  Device& device;
  const std::vector<Node> nodes;

 private:
  Node node_;
  Weights& weights_;
};

// How the executor runs one op.
struct Method {
  bool (*claims)(Node);
  Kernel (*compile)(const Group&);
  bool takes_chain = false;  // Element-wise nodes may follow it in its group.
};
using Methods = std::unordered_map<std::string_view, Method>;

void add_chains(Methods& methods);
void add_products(Methods& methods);
void add_windows(Methods& methods);
void add_lines(Methods& methods);
void add_movements(Methods& methods);

// The type's name in a kernel; null if the kernels do not compute in it.
const char* type_name(DType dtype);
// Whether it has one output, and that and all the inputs that its kernel reads are float32.
bool is_all_float(Node node);
// A float, exactly, as source text.
std::string literal(float number);

}  // namespace graft::opencl
