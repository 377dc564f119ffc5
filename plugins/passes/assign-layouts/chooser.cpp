#include "chooser.h"

namespace graft::layouts {
namespace {

// The first placement among `values` that is not plain and that all of the tie can take.
Placement first_special(Node node, const Tie& tie, const std::vector<Value>& values) {
  for (const Value value : values) {
    Placement placement = value.placement();
    if (!placement.is_plain() && tie.admits(node, placement)) return placement;
  }
  return {};
}

}  // namespace

void Chooser::choose(Graph graph) {
  const std::vector<Node> nodes = graph.nodes();
  if (inputs_.empty()) inputs_.reserve(nodes.size());
  for (const Node node : nodes) {
    if (!node.fault().empty()) continue;
    const bool is_opaque = node.subgraphs().empty() || node.is("Fused");
    NodeLayouts layouts = is_opaque ? run_.executor_layouts(node) : carry_through(node);
    for (const Value output : node.outputs()) place(output, layouts.outputs[output.index()]);
    inputs_[node] = std::move(layouts.inputs);
  }
  results_[graph].assign(graph.results().size(), {});
}

const Placement* Chooser::wanted(Graph graph, Use use) const {
  const auto look_up = [&](const auto& table, auto key) {
    const auto found = table.find(key);
    return found == table.end() ? nullptr : &found->second.at(use.index);
  };
  return use.node ? look_up(inputs_, use.node) : look_up(results_, graph);
}

// The subgraphs first see the operands as they arrive. If they would do better with others, they
// get those and are chosen for once more; what still differs then is converted.
NodeLayouts Chooser::carry_through(Node node) {
  const std::vector<Tie> ties = ties_of(node);
  std::vector<Placement> chosen;
  chosen.reserve(ties.size());
  for (const Tie& tie : ties) chosen.push_back(first_special(node, tie, tie.inputs(node)));
  choose_inside(node, ties, chosen);

  bool arguments_changed = false;
  for (size_t i = 0; i < ties.size(); ++i) {
    if (ties[i].arguments(node).empty()) continue;
    const Placement better = settle(node, ties[i]);
    arguments_changed = arguments_changed || !better.same_bytes(chosen[i]);
    chosen[i] = better;
  }
  if (arguments_changed) choose_inside(node, ties, chosen);

  NodeLayouts layouts{std::vector<Placement>(node.input_count()),
                      std::vector<Placement>(node.output_count())};
  for (size_t i = 0; i < ties.size(); ++i) {
    if (ties[i].arguments(node).empty()) chosen[i] = settle(node, ties[i]);
    for (const Port port : ties[i].ports) {
      if (!port.is_inside())
        (port.raw.is_output ? layouts.outputs : layouts.inputs)[port.raw.index] = chosen[i];
      else if (port.raw.is_output)
        results_[node.subgraph(port.raw.subgraph)][port.raw.index] = chosen[i];
    }
  }
  return layouts;
}

void Chooser::choose_inside(Node node, const std::vector<Tie>& ties,
                            const std::vector<Placement>& chosen) {
  for (size_t i = 0; i < ties.size(); ++i)
    for (const Value argument : ties[i].arguments(node)) place(argument, chosen[i]);
  for (const Graph subgraph : node.subgraphs()) choose(subgraph);
}

// What a subgraph produces stays as it is produced. What it only reads comes as its readers agree,
// so that a loop converts an invariant once.
Placement Chooser::settle(Node node, const Tie& tie) const {
  const std::vector<Value> results = tie.results(node);
  if (!results.empty()) return first_special(node, tie, results);
  const auto agreed = wanted_by_all(tie.arguments(node));
  if (agreed && (agreed->is_plain() || tie.admits(node, *agreed))) return *agreed;
  return first_special(node, tie, tie.inputs(node));
}

// None unless each value has readers, and all are nodes that want the same bytes.
std::optional<Placement> Chooser::wanted_by_all(const std::vector<Value>& values) const {
  std::optional<Placement> agreed;
  for (const Value value : values) {
    if (value.use_count() == 0) return std::nullopt;
    for (const Use& use : value.uses()) {
      const Placement* wish = use.node ? wanted(value.graph(), use) : nullptr;
      if (!wish || (agreed && !agreed->same_bytes(*wish))) return std::nullopt;
      agreed = *wish;
    }
  }
  return agreed;
}

// A plain value keeps the format that it had.
void Chooser::place(Value value, const Placement& placement) {
  if (value.placement().same_bytes(placement)) return;
  Builder::set_placement(value,
                         placement.is_plain() ? Placement{std::string(value.format())} : placement);
  has_relabelled_ = true;
}

}  // namespace graft::layouts
