//                        %a: {NCHW, channels-last} = ConvertLayout(%x)
// %y = Conv(%x, %w)  =>  %b: {NCHW, channels-last} = Conv(%a, %w)
//                        %y: {NCHW} = ConvertLayout(%b)
#include "chooser.h"
#include "common/reshapes.h"

namespace graft::layouts {
namespace {

// Adds one graph's conversions: at most one for each value and placement.
class Converter {
 public:
  explicit Converter(Graph graph) : rewriter_(graph) {}

  // Returns whether any use needed one.
  bool serve(const Chooser& chooser) {
    const Graph graph = rewriter_.graph();
    const auto serve_all = [&](Node user, const std::vector<Value>& values) {
      for (size_t i = 0; i < values.size(); ++i) {
        const Placement* wanted = chooser.wanted(graph, {user, i});
        if (!values[i] || !wanted || values[i].placement().same_bytes(*wanted)) continue;
        const Node origin = user ? user : values[i].producer();
        rewriter_.set_use({user, i}, convert(values[i], *wanted, origin));
      }
    };
    for (const Node node : graph.nodes()) serve_all(node, node.inputs());
    serve_all(Node(), graph.results());
    return !conversions_.empty();
  }

 private:
  // A layout knows only its way to plain and back, so two layouts meet there.
  Value convert(Value value, const Placement& to, Node origin) {
    const Placement from = value.placement();
    if (!from.is_plain() && !to.is_plain()) return convert(convert(value, {}, origin), to, origin);

    std::vector<Value>& known = conversions_[value];
    for (const Value conversion : known)
      if (conversion.placement().same_bytes(to)) return conversion;

    return known.emplace_back(converted(rewriter_, value, to, origin));
  }

  Rewriter rewriter_;
  std::unordered_map<Value, std::vector<Value>> conversions_;
};

// One rewrite, because a graph with only some of its layouts assigned is wrong.
void assign_layouts(const PassRun& run) {
  run.rewrite("assign", run.graph(), [&](Rewriter&) {
    Chooser chooser(run);
    chooser.choose(run.graph());
    bool changed = chooser.has_relabelled();
    for (const Graph graph : run.graph().with_subgraphs())
      changed = Converter(graph).serve(chooser) || changed;
    return changed;
  });
}

}  // namespace
}  // namespace graft::layouts

GRAFT_PLUGIN(registry) {
  registry.add(graft::Pass{.name = "assign-layouts",
                           .summary = "Gives each executor the layouts that it wants",
                           .run = graft::layouts::assign_layouts,
                           .needs = {"formats-refined", "edges-agree"},
                           .establishes = {"layouts-assigned"}});
}
