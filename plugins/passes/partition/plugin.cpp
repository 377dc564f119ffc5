//                                    %a: {_, _, opencl} = Transfer(%x)
// %y: {_, _, opencl} = Relu(%x)  =>  %b: {_, _, opencl} = Relu(%a)
//                                    %y = Transfer(%b)
#include <map>

#include "common/ties.h"
#include "partition.h"

namespace graft::partition {
namespace {

// An input of the node, or a result of its subgraph, lies where the rest of its tie does.
std::string tied_device(Node node, Port port) {
  for (const Tie& tie : ties_of(node)) {
    if (!tie.contains(port)) continue;
    for (const auto& labelled : {tie.arguments(node), tie.outputs(node)})
      if (!labelled.empty()) return std::string(labelled[0].device());
  }
  return {};
}

// Adds one graph's transfers: at most one for each value and memory.
class Mover {
 public:
  explicit Mover(Graph graph) : rewriter_(graph) {}

  // Returns whether any use needed one.
  bool serve() {
    const Graph graph = rewriter_.graph();
    const auto serve_all = [&](Node user, const std::vector<Value>& values) {
      for (size_t i = 0; i < values.size(); ++i) {
        const auto wanted = values[i] ? wanted_device(graph, {user, i}) : std::nullopt;
        if (wanted && *wanted != values[i].device())
          rewriter_.set_use({user, i}, moved(values[i], *wanted, user));
      }
    };
    for (const Node node : graph.nodes()) serve_all(node, node.inputs());
    serve_all(Node(), graph.results());
    return !transfers_.empty();
  }

 private:
  Value moved(Value value, const std::string& device, Node user) {
    if (!value.device().empty() && !device.empty()) value = moved(value, "", user);
    Value& copy = transfers_[value][device];
    if (copy) return copy;
    copy = rewriter_
               .add({.op = "Transfer",
                     .inputs = {value},
                     .origin = value.producer() ? value.producer() : user})
               .output();
    Builder::set_placement(copy, value.placement());
    Builder::set_device(copy, device);
    return copy;
  }

  Rewriter rewriter_;
  std::unordered_map<Value, std::map<std::string, Value>> transfers_;
};

}  // namespace

std::optional<std::string> wanted_device(Graph graph, Use use) {
  const Node node = use.node;
  if (!node) {
    const Node parent = graph.parent();
    if (!parent || !parent.fault().empty()) return "";
    const std::vector<Graph> siblings = parent.subgraphs();
    const auto subgraph =
        static_cast<int32_t>(std::ranges::find(siblings, graph) - siblings.begin());
    return tied_device(parent, Port::result(subgraph, use.index));
  }
  if (!node.fault().empty() || node.is("Transfer")) return std::nullopt;
  if (runs_subgraphs(node)) return tied_device(node, Port::input(use.index));
  // An executor keeps its own copy of a constant.
  if (node.is_value_input(use.index) || node.input(use.index).constant()) return "";
  std::string device(node.output() ? node.output().device() : "");
  if (device.empty() && node.has_trait(GRAFT_TRAIT_READS_SHAPES)) return std::nullopt;
  return device;
}

void insert_transfers(const PassRun& run) {
  run.rewrite("insert", run.graph(), [&](Rewriter&) {
    bool changed = false;
    for (const Graph graph : run.graph().with_subgraphs())
      if (!graph.parent().is("Fused")) changed = Mover(graph).serve() || changed;
    return changed;
  });
}

// For a graph whose values have moved since its transfers were inserted.
void renew_transfers(const PassRun& run) {
  run.apply({{"Transfer", [](Rewriter&, Node node) {
                Rewriter::replace(node, node.input(0));
                return true;
              }}});
  insert_transfers(run);
}

}  // namespace graft::partition

GRAFT_PLUGIN(registry) {
  registry.add(graft::Pass{.name = "partition",
                           .summary = "Chooses the nodes that are worth running on a device",
                           .run = graft::partition::choose_devices,
                           .options = {{"least_work", 65536}, {"work_per_element", 4}},
                           .needs = {"edges-agree"},
                           .establishes = {"devices-chosen"},
                           .destroys = {"layouts-assigned", "transfers-inserted"}});
  registry.add(graft::Pass{.name = "partition.transfers",
                           .summary = "Copies each value to the memory where it is needed",
                           .run = graft::partition::insert_transfers,
                           .needs = {"devices-chosen", "edges-agree"},
                           .establishes = {"transfers-inserted"}});
  registry.add(graft::Pass{.name = "partition.renew",
                           .summary = "Drops the transfers, and inserts those that are needed now",
                           .run = graft::partition::renew_transfers,
                           .needs = {"edges-agree"},
                           .establishes = {"transfers-inserted"}});
}
