// The executor takes an element-wise node or a Concat that is labelled as an image, to keep it
// blocked. That pays only between two windows, so this refiner labels nothing else. What comes
// before the first window or after the last is left to an executor that fuses it.
//
// %a = Mul(%x, %s)                 %a has no format
// %b = Conv(%a, %w)                %b: {NCHW}
// %c = Concat(%b, %b)        =>    %c: {NCHW}
// %d = MaxPool(%c)                 %d: {NCHW}
// %y = Concat(%d, %d)              %y has no format
#include <unordered_set>

#include "common/format_map.h"
#include "parts.h"

namespace graft::onednn {
namespace {

using Values = std::unordered_set<Value>;

// A subgraph may hold one.
bool is_window(Node node) {
  return node.is("Conv") || node.is("ConvTranspose") || node.op().ends_with("Pool") ||
         !node.subgraphs().empty();
}

// Follows `nodes` from the ports `from` to the ports `to`, and gathers what lies beyond a window.
// Beyond the `edge` of a subgraph there may be one too.
Values beyond_windows(const std::vector<Node>& nodes, const std::vector<Value>& edge,
                      std::vector<Value> (Node::*from)() const,
                      std::vector<Value> (Node::*to)() const) {
  Values found(edge.begin(), edge.end());
  for (const Node node : nodes) {
    const auto is_found = [&](Value value) { return value && found.contains(value); };
    if (!is_window(node) && std::ranges::none_of((node.*from)(), is_found)) continue;
    for (const Value value : (node.*to)()) found.insert(value);
  }
  return found;
}

// The windows' outputs, and the values on a path from one to another.
void add_trunk(Graph graph, Values& trunk) {
  const std::vector<Node> nodes = graph.nodes();
  const std::vector<Value> none;
  const Values after = beyond_windows(nodes, graph.parent() ? graph.arguments() : none,
                                      &Node::inputs, &Node::outputs);
  const Values before =
      beyond_windows(std::vector(nodes.rbegin(), nodes.rend()),
                     graph.parent() ? graph.results() : none, &Node::outputs, &Node::inputs);
  for (const Value value : after)
    if (before.contains(value)) trunk.insert(value);
  for (const Node node : nodes)
    if (is_window(node))
      for (const Value output : node.outputs()) trunk.insert(output);
}

void refine_formats(const PassRun& run) {
  formats::FormatMap formats(run.graph());
  formats.spread();
  for (const std::string& note : formats.conflicts()) run.report(note);

  Values trunk;
  for (const Graph graph : run.graph().with_subgraphs()) add_trunk(graph, trunk);
  run.rewrite("label", run.graph(), [&](Rewriter&) {
    std::vector<Value> values = formats.newly_labelled();
    std::erase_if(values, [&](Value value) { return !trunk.contains(value); });
    for (const Value value : values) Rewriter::set_format(value, formats.format_of(value));
    return !values.empty();
  });
}

}  // namespace

Pass format_refiner() {
  return {.name = "dnnl.format-refiner",
          .summary = "Spreads formats, but only between convolutions and pools",
          .run = refine_formats,
          .establishes = {"formats-refined"}};
}

}  // namespace graft::onednn
