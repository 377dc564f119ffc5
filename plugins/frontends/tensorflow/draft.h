// One of the file's nodes on its way into the graph, and the tables that translate it.
#pragma once

#include <functional>
#include <limits>

#include "common/convert.h"
#include "proto.h"

namespace graft::tensorflow {

using Values = std::vector<Value>;

// A bound of a slice beyond either end of any axis.
inline constexpr int64_t far = std::numeric_limits<int64_t>::max();

class Scope;

// Within a loop, a value's type is that of the first trip until the loop is closed. So a
// translation may rely on ranks, but not on sizes, unless `is_in_loop` is false.
struct Draft {
  const proto::Node& node;
  const Scope& scope;
  Builder builder;
  std::string name;
  bool is_in_loop = false;
  Values inputs;
  std::vector<Node> controls;

  Value input(size_t index) const {
    require(index < inputs.size(), "input ", index, " is missing");
    return inputs[index];
  }

  // For an input that Graft's op takes as an attribute.
  std::vector<int64_t> fixed_list(size_t index) const {
    auto items = input(index).type().integers();
    if (!items) fail("input ", index, " must be known when the model loads");
    return std::move(*items);
  }
  int64_t fixed(size_t index) const { return only(fixed_list(index), "an input"); }

  // The attributes. A file may omit those that have their default.

  bool has(std::string_view key) const { return node.attributes.contains(key); }
  const proto::Attribute& attribute(std::string_view key) const {
    static const proto::Attribute missing;
    return has(key) ? node.attributes.at(key) : missing;
  }
  int64_t integer(std::string_view key) const { return only(attribute(key).integers, key); }
  int64_t integer(std::string_view key, int64_t usual) const {
    return has(key) ? integer(key) : usual;
  }
  size_t part_count(std::string_view key) const {
    const int64_t count = integer(key);
    require(count > 0 && count <= max_parts, "it cannot make ", count, " parts");
    return count;
  }
  bool flag(std::string_view key) const { return integer(key, 0) != 0; }
  float real(std::string_view key, float usual) const {
    return has(key) ? only(attribute(key).reals, key) : usual;
  }
  std::string_view text(std::string_view key, std::string_view usual = {}) const {
    return has(key) ? only(attribute(key).texts, key) : usual;
  }
  std::string_view function(std::string_view key) const {
    return only(attribute(key).functions, key);
  }
  std::optional<Sizes> shape(std::string_view key) const {
    return has(key) ? proto::parse_shape(attribute(key).shape) : std::nullopt;
  }
  DType dtype(std::string_view key, DType usual = DType::f32) const {
    return has(key) ? proto::dtype_from(integer(key)) : usual;
  }
  // Of the first input.
  DType dtype() const { return dtype("T", input(0).dtype()); }

  // Each step of the translation has the node's name and its control inputs.

  Values add(NodeSpec spec) const {
    spec.name = name;
    spec.control_inputs = controls;
    return builder.add(spec).outputs();
  }
  Value add(std::string op, Values operands, Attributes attributes = {}) const {
    return add({std::move(op), std::move(operands), std::move(attributes)})[0];
  }

  Value ints(const Sizes& items) const { return builder.list(items); }
  Value index(int64_t item) const { return builder.scalar(item); }
  Value number(double item, DType type) const {
    const Value value = builder.constant(type, {});
    Converter(DType::f64, type)(&item, 1, value.constant().data(), 1);
    return value;
  }
  Value number(double item) const { return number(item, dtype()); }

  Value cast(Value value, DType to) const {
    return value.dtype() == to ? value : add("Cast", {value}, {{"to", to}});
  }
  // Integers as int64. A constant stays one.
  Value wide(Value value) const {
    const Tensor items = value.constant();
    if (!items || items.dtype() != DType::i32) return cast(value, DType::i64);
    return builder.constant(DType::i64, items.shape(), items.to_vector<int64_t>().data());
  }
  Value shape_of(Value value) const { return add("Shape", {value}); }
  Value rank_of(Value value) const { return shape_of(shape_of(value)); }  // A list of one.
  // The sizes of axes [first, last).
  Value sizes_of(Value value, int64_t first, int64_t last) const {
    return add("Shape", {value}, {{"start", first}, {"end", last}});
  }
  Value size_of(Value value, int64_t axis) const {
    return sizes_of(value, axis, axis == -1 ? far : axis + 1);
  }
  Value joined(Values lists) const { return add("Concat", std::move(lists), {{"axis", 0}}); }
  Value unsqueeze(Value value, const Sizes& axes) const {
    return axes.empty() ? value : add("Unsqueeze", {value, ints(axes)});
  }
  Value reshape(Value value, Value shape) const {
    return add("Reshape", {value, shape}, {{"allowzero", 1}});
  }
  Value transpose(Value value, const Sizes& perm) const {
    return add("Transpose", {value}, {{"perm", perm}});
  }

 private:
  static constexpr int64_t max_parts = 1 << 16;

  template <class T>
  static T only(const std::vector<T>& items, std::string_view what) {
    require(items.size() == 1, "it needs one value for ", what);
    return items[0];
  }
};

// Adds what computes the node, and gives its outputs.
class Translation {
 public:
  template <class Body>
  Translation(Body body)
      : body_([body = std::move(body)](const Draft& node) { return Values{body(node)}; }) {}

  Values operator()(const Draft& node) const { return body_(node); }

 private:
  std::function<Values(const Draft&)> body_;
};

using Translations = std::unordered_map<std::string_view, Translation>;

// Registers one translation under all the names that an op has had.
inline void translate(Translations& table, std::initializer_list<std::string_view> ops,
                      const Translation& translation) {
  for (const std::string_view op : ops) table.emplace(op, translation);
}

// For an op that takes the same inputs in Graft.
inline Translation renamed(const char* op, const Attributes& attributes = {}) {
  return [=](const Draft& node) { return node.add(op, node.inputs, attributes); };
}

// [[before, after], ...]  =>  [before..., after...]
Value pads_from_pairs(const Draft& op, Value pairs);

void add_math_ops(Translations& table);
void add_array_ops(Translations& table);
void add_network_ops(Translations& table);
void add_control_ops(Translations& table);

}  // namespace graft::tensorflow
