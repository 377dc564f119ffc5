//                                       %r = Reshape(%x, [6])
// %y = Relu(%x: f32[2,3] as [6])   =>   %y = Relu(%r)
#include "common/reshapes.h"

namespace graft {
namespace {

// What the op's format rule says of an input, given the formats of the node's other ports.
std::string format_for(Use use, size_t rank) {
  const auto is_input = [&](Port port) {
    return !port.is_inside() && !port.raw.is_output && port.raw.index == use.index;
  };
  const FormatFacts facts = format_facts(use.node);
  for (const auto& [port, format] : facts.anchors)
    if (is_input(port) && format.size() == rank) return format;
  for (const auto& [from, to, axes] : facts.links) {
    if (!axes.empty() || is_input(from) == is_input(to)) continue;
    const Value other = (is_input(from) ? to : from).on(use.node);
    if (other && other.format().size() == rank) return std::string(other.format());
  }
  return {};
}

// Mends one graph's edges, with at most one node for each value and shape or placement.
class Mender {
 public:
  Mender(const PassRun& run, Graph graph) : run_(run), rewriter_(graph) {}

  // An edge that no Reshape can mend keeps its declaration. The host knows which pass made that,
  // and reports it.
  void mend(Use use) {
    const Value value = use.node.input(use.index);
    const Shape expected = *use.node.expected_shape(use.index);
    const Type given = value ? value.type() : Type();
    if (given.has_rank() && differ(given.shape(), expected)) {
      if (!given.is_static() || !is_static(expected) || differ(given.count(), product(expected)))
        return;
      rewriter_.set_use(use, bring(value, expected, use));
    }
    Builder::set_expected_shape(use.node, use.index, std::nullopt);
  }

 private:
  // Only plain bytes are in the order that a Reshape keeps.
  Value bring(Value value, const Shape& shape, Use use) {
    const Placement had = value.placement();
    if (had.is_plain()) return reshape(value, shape, use);
    const Value plain = reshape(convert(value, {had.format}, use.node), shape, use);
    const Placement wanted = run_.executor_layouts(use.node).inputs[use.index];
    const bool converts = !wanted.is_plain() && wanted.format.size() == shape.size();
    return converts ? convert(plain, wanted, use.node) : plain;
  }

  Value reshape(Value value, const Shape& shape, Use use) {
    Value& result = made_[value][cat(shape)];
    if (!result) result = reshaped(rewriter_, value, sizes_of(shape), use.node);
    if (result.format().empty()) Builder::set_format(result, format_for(use, shape.size()));
    return result;
  }

  Value convert(Value value, const Placement& to, Node origin) {
    Value& result = made_[value][cat(to.format, ' ', to.layout)];
    return result ? result : result = converted(rewriter_, value, to, origin);
  }

  const PassRun& run_;
  Rewriter rewriter_;
  std::unordered_map<Value, std::unordered_map<std::string, Value>> made_;
};

std::vector<Use> declaring_inputs(Graph graph) {
  std::vector<Use> uses;
  for (const Node node : graph.nodes())
    for (size_t i = 0; i < node.input_count(); ++i)
      if (node.expected_shape(i)) uses.push_back({node, i});
  return uses;
}

void recover_reshapes(const PassRun& run) {
  bool has_inferred = false;
  for (const Graph graph : run.graph().with_subgraphs()) {
    const std::vector<Use> uses = declaring_inputs(graph);
    if (uses.empty()) continue;
    // A declaration may have changed the types downstream of it.
    if (!std::exchange(has_inferred, true)) run.infer_types();
    Mender mender(run, graph);
    for (const Use& use : uses) {
      run.rewrite("edge", graph, [&](Rewriter&) {
        mender.mend(use);
        return true;
      });
    }
  }
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::Pass{.name = "reshape-recovery",
                           .summary = "Inserts a Reshape where an input expects another shape",
                           .run = graft::recover_reshapes,
                           .establishes = {"edges-agree"}});
}
