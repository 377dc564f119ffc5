#include <graft/pass.h>

namespace graft {
namespace {

// Larger constants are equal only to themselves, so that weights are never read.
constexpr size_t max_compared_bytes = 256;

// Fields, each after its length, so that equal keys have equal fields.
class Key {
 public:
  template <class... Items>
  void add(const Items&... items) {
    (add_field(cat(items)), ...);
  }
  void add_bytes(const void* data, size_t size) {
    add_field({static_cast<const char*>(data), size});
  }
  const std::string& text() const { return text_; }

 private:
  void add_field(std::string_view field) { text_ += cat(field.size(), ':', field); }

  std::string text_;
};

void add_labels(Key& key, Value value) { key.add(value.format(), value.layout(), value.device()); }

void add_attribute(Key& key, const GraftAttribute& raw) {
  key.add(raw.name, static_cast<int>(raw.kind), raw.count);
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
  if (tensor && !is_indirect(tensor.dtype()) && tensor.byte_size() <= max_compared_bytes) {
    key.add(tensor.dtype(), tensor.dims());
    key.add_bytes(tensor.data(), tensor.byte_size());
    add_labels(key, value);
  } else {
    key.add(reinterpret_cast<uintptr_t>(value.raw()));
  }
  if (const auto expected = node.expected_shape(index)) key.add(*expected);
  return key.text();
}

// Equal for two pure nodes only if either can stand for the other.
std::string node_key(Node node) {
  std::vector<std::string> inputs(node.input_count());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = input_key(node, i);
  if (node.has_trait(GRAFT_TRAIT_COMMUTATIVE)) std::sort(inputs.begin(), inputs.end());

  Key key;
  key.add(node.op(), node.executor(), node.input_count(), node.output_count());
  for (const std::string& input : inputs) key.add(input);
  for (const Value output : node.outputs()) add_labels(key, output);
  for (const Attribute& attribute : node.attributes()) add_attribute(key, attribute.raw());
  return key.text();
}

bool is_comparable(Node node) {
  return !node.is_erased() && node.has_trait(GRAFT_TRAIT_PURE) && node.fault().empty() &&
         node.subgraphs().empty() && node.control_inputs().empty();
}

// a = Add(x, y); b = Add(y, x); Mul(a, b)  =>  a = Add(x, y); Mul(a, a)
void merge_equal_nodes(const PassRun& run, Graph graph) {
  std::unordered_map<std::string, Node> earliest;
  for (const Node node : graph.nodes()) {
    if (!is_comparable(node)) continue;
    Node& twin = earliest[node_key(node)];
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
