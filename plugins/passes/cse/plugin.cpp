#include <graft/pass.h>

#include <memory_resource>

namespace graft {
namespace {

// Larger constants are equal only to themselves, so that weights are never read.
constexpr size_t max_compared_bytes = 256;

// Bytes that can be read back in only one way, so that equal keys have equal fields.
class Key {
 public:
  template <class... Fields>
  void add(const Fields&... fields) {
    (add_field(fields), ...);
  }
  void add_bytes(const void* data, size_t size) {
    add_field(size);
    bytes_.append(static_cast<const char*>(data), size);
  }
  void clear() { bytes_.clear(); }
  const std::string& bytes() const { return bytes_; }

 private:
  template <class Scalar>
    requires std::is_scalar_v<Scalar>
  void add_field(Scalar field) {
    bytes_.append(reinterpret_cast<const char*>(&field), sizeof(field));
  }
  void add_field(std::string_view text) { add_bytes(text.data(), text.size()); }

  std::string bytes_;
};

void add_labels(Key& key, Value value) { key.add(value.format(), value.layout(), value.device()); }

void add_attribute(Key& key, const GraftAttribute& raw) {
  key.add(std::string_view(raw.name), raw.kind, raw.count);
  if (raw.kind == GRAFT_ATTRIBUTE_STRING || raw.kind == GRAFT_ATTRIBUTE_STRINGS) {
    for (const auto& text : std::span(static_cast<const GraftString*>(raw.items), raw.count))
      key.add_bytes(text.data, text.size);
    return;
  }
  const bool is_float = raw.kind == GRAFT_ATTRIBUTE_FLOAT || raw.kind == GRAFT_ATTRIBUTE_FLOATS;
  key.add_bytes(raw.items, raw.count * (is_float ? sizeof(float) : sizeof(int64_t)));
}

std::string input_key(Node node, size_t index) {
  Key key;
  const Value value = node.input(index);
  const Tensor tensor = value.constant();
  const bool by_contents =
      tensor && !is_indirect(tensor.dtype()) && tensor.byte_size() <= max_compared_bytes;
  key.add(by_contents);
  if (by_contents) {
    key.add(tensor.dtype());
    key.add_bytes(tensor.dims().data(), tensor.dims().size_bytes());
    key.add_bytes(tensor.data(), tensor.byte_size());
    add_labels(key, value);
  } else {
    key.add(reinterpret_cast<uintptr_t>(value.raw()));
  }
  if (const auto expected = node.expected_shape(index)) key.add(cat(*expected));
  return key.bytes();
}

// Equal for two pure nodes only if either can stand for the other.
void write_key(Key& key, Node node) {
  std::vector<std::string> inputs(node.input_count());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = input_key(node, i);
  if (node.has_trait(GRAFT_TRAIT_COMMUTATIVE)) std::sort(inputs.begin(), inputs.end());

  key.clear();
  key.add(node.op(), node.executor(), inputs.size(), node.output_count());
  for (const std::string& input : inputs) key.add(input);
  for (size_t i = 0; i < node.output_count(); ++i) add_labels(key, node.output(i));
  for (const Attribute& attribute : node.attributes()) add_attribute(key, attribute.raw());
}

bool is_comparable(Node node) {
  return !node.is_erased() && node.has_trait(GRAFT_TRAIT_PURE) && node.fault().empty() &&
         node.subgraphs().empty() && node.control_inputs().empty();
}

// a = Add(x, y); b = Add(y, x); Mul(a, b)  =>  a = Add(x, y); Mul(a, a)
void merge_equal_nodes(const PassRun& run, Graph graph) {
  const std::vector<Node> nodes = graph.nodes();
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<std::pmr::string, Node> earliest(nodes.size(), &memory);
  Key key;
  for (const Node node : nodes) {
    if (!is_comparable(node)) continue;
    write_key(key, node);
    Node& twin = earliest[std::pmr::string(key.bytes(), &memory)];
    if (!twin || twin.is_erased()) {
      twin = node;
      continue;
    }
    run.rewrite(std::string(node.op()), graph, [&](Rewriter&) {
      Rewriter::replace(node, twin.outputs());
      return true;
    });
  }
}

void cse(const PassRun& run) {
  for (const Graph graph : run.graph().with_subgraphs()) merge_equal_nodes(run, graph);
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::Pass{
      .name = "cse", .summary = "Computes each common subexpression once", .run = graft::cse});
}
