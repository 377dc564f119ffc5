// Handles for reading a graph. They are cheap to copy, and false when they refer to nothing.
#pragma once

#include <graft/attribute.h>
#include <graft/type.h>

#include <functional>
#include <string_view>
#include <vector>

namespace graft {

class Graph;
class Node;
struct Use;

namespace detail {

template <class Raw>
class Handle {
 public:
  Handle() = default;
  explicit Handle(Raw* raw) : raw_(raw) {}
  explicit operator bool() const { return raw_ != nullptr; }
  Raw* raw() const { return raw_; }
  friend bool operator==(Handle, Handle) = default;

 protected:
  template <class Info>
  Info read(void (*reader)(Raw*, Info*)) const {
    require(raw_ != nullptr, "a node or value that is needed is missing");
    Info info;
    info.size = sizeof(Info);
    reader(raw_, &info);
    return info;
  }

 private:
  Raw* raw_ = nullptr;
};

template <class Wrapper, class Raw>
std::vector<Wrapper> wrap(Raw* const* items, size_t count) {
  return std::vector<Wrapper>(items, items + count);
}

template <class Wrapper>
auto unwrap(const std::vector<Wrapper>& items) {
  std::vector<decltype(Wrapper().raw())> raw;
  raw.reserve(items.size());
  for (const auto& item : items) raw.push_back(item.raw());
  return raw;
}

}  // namespace detail

// What a value's axes mean, and how its bytes lie. A layout is relative to the format.
struct Placement {
  std::string format;  // One letter an axis, as in "NCHW"; empty for none.
  std::string layout;  // The name of a layout part; empty for plain.

  bool is_plain() const { return layout.empty(); }
  bool same_bytes(const Placement& other) const {
    return layout == other.layout && (is_plain() || format == other.format);
  }
};

// An argument, a constant or a node's output.
class Value : public detail::Handle<GraftValue> {
 public:
  using Handle::Handle;

  std::string_view name() const { return info().name; }
  Graph graph() const;
  Type type() const { return Type(*info().type); }
  DType dtype() const { return DType{info().type->dtype}; }
  std::string_view format() const { return info().placement.format; }
  std::string_view layout() const { return info().placement.layout; }
  Placement placement() const { return {std::string(format()), std::string(layout())}; }
  std::string_view device() const { return info().device; }

  bool is_argument() const { return info().is_argument; }
  size_t index() const { return info().index; }
  // False unless this is a constant.
  Tensor constant() const {
    if (!*this) return {};
    const auto self = info();
    return Tensor(self.producer || self.is_argument ? nullptr : self.type->constant);
  }
  // False unless this is an input of the model that need not be fed.
  Value fallback() const { return Value(info().fallback); }
  Node producer() const;
  // False unless the producer is an `op` that can run.
  Node producer(std::string_view op) const;

  size_t use_count() const { return info().use_count; }
  std::vector<Use> uses() const;
  // False unless there is exactly one use, and that by a node.
  Node only_user() const;

 private:
  GraftValueInfo info() const { return read(detail::host->value_info); }
};

class Node : public detail::Handle<GraftNode>, public AttributeReader<Node> {
 public:
  Node() = default;
  explicit Node(GraftNode* raw) : Handle(raw) {}

  std::string_view op() const { return info().op; }
  bool is(std::string_view op) const { return *this && this->op() == op; }
  std::string_view name() const { return info().name; }
  Graph graph() const;
  bool has_trait(uint32_t traits) const { return (info().traits & traits) != 0; }
  // Whether its shape rule reads the contents of that input.
  bool is_value_input(size_t index) const {
    return index < 64 && (info().value_inputs >> index & 1) != 0;
  }
  // Why the node cannot run, as when no plugin defines its op; empty if it can.
  std::string_view fault() const { return info().fault; }
  bool is_erased() const { return info().is_erased; }
  // Empty unless a pass has pinned the node to an executor.
  std::string_view executor() const { return info().executor; }

  size_t input_count() const { return info().input_count; }
  size_t output_count() const { return info().output_count; }
  // False for an omitted input or output, also past the last.
  Value input(size_t index) const {
    const auto self = info();
    return Value(index < self.input_count ? self.inputs[index] : nullptr);
  }
  Value output(size_t index = 0) const {
    const auto self = info();
    return Value(index < self.output_count ? self.outputs[index] : nullptr);
  }
  std::vector<Value> inputs() const { return detail::wrap<Value>(info().inputs, input_count()); }
  std::vector<Value> outputs() const { return detail::wrap<Value>(info().outputs, output_count()); }
  std::vector<Node> control_inputs() const {
    return detail::wrap<Node>(info().control_inputs, info().control_input_count);
  }
  std::vector<Graph> subgraphs() const;
  Graph subgraph(size_t index) const;

  // The shape that an input declares, apart from the one its producer gives.
  std::optional<Shape> expected_shape(size_t input) const {
    const GraftShape* shape = detail::host->expected_shape(raw(), input);
    return shape ? std::optional(detail::from_abi(*shape)) : std::nullopt;
  }

  // Those written out; `integer`, `ints` and their kin also see the op's defaults.
  Attributes attributes() const { return Attributes(info().attributes); }
  const GraftAttribute* find(const char* name) const {
    return detail::host->find_attribute(raw(), name);
  }

 private:
  GraftNodeInfo info() const { return read(detail::host->node_info); }
};

// Input `index` of `node` or, when `node` is false, result `index` of the graph.
struct Use {
  Node node;
  size_t index;
};

// A subgraph reads only its arguments and constants, never a value of the graph around it.
class Graph : public detail::Handle<GraftGraph> {
 public:
  using Handle::Handle;

  Node parent() const { return Node(info().parent); }
  std::vector<Value> arguments() const {
    return detail::wrap<Value>(info().arguments, info().argument_count);
  }
  std::vector<Value> results() const {
    return detail::wrap<Value>(info().results, info().result_count);
  }

  // Producers first. Later edits do not change the list, but may erase its nodes.
  std::vector<Node> nodes() const {
    GraftNode* const* nodes = nullptr;
    size_t count = 0;
    detail::check(detail::host->sorted_nodes(raw(), &nodes, &count));
    return detail::wrap<Node>(nodes, count);
  }

  // This graph and all below it, outer ones first.
  std::vector<Graph> with_subgraphs() const {
    std::vector<Graph> graphs{*this};
    for (size_t i = 0; i < graphs.size(); ++i)
      for (const Node node : graphs[i].nodes())
        for (const Graph subgraph : node.subgraphs()) graphs.push_back(subgraph);
    return graphs;
  }

 private:
  GraftGraphInfo info() const { return read(detail::host->graph_info); }
};

inline Graph Value::graph() const { return Graph(info().graph); }
inline Node Value::producer() const { return Node(info().producer); }

inline Node Value::producer(std::string_view op) const {
  const Node node = *this ? producer() : Node();
  return node.is(op) && node.fault().empty() ? node : Node();
}

inline std::vector<Use> Value::uses() const {
  const auto self = info();
  std::vector<Use> uses;
  for (const auto& use : std::span(self.uses, self.use_count))
    uses.push_back({Node(use.node), use.index});
  return uses;
}

inline Node Value::only_user() const {
  const auto self = info();
  return Node(self.use_count == 1 ? self.uses[0].node : nullptr);
}

inline Graph Node::graph() const { return Graph(info().graph); }
inline Graph Node::subgraph(size_t index) const { return subgraphs().at(index); }
inline std::vector<Graph> Node::subgraphs() const {
  return detail::wrap<Graph>(info().subgraphs, info().subgraph_count);
}

}  // namespace graft

template <class T>
  requires std::same_as<T, graft::Value> || std::same_as<T, graft::Node> ||
           std::same_as<T, graft::Graph>
struct std::hash<T> {
  size_t operator()(T handle) const noexcept { return std::hash<void*>()(handle.raw()); }
};
