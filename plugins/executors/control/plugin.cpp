#include <graft/format.h>

#include <unordered_map>

#include "kernels.h"

namespace graft::control {
namespace {

class ControlExecutor : public Executor {
 public:
  bool claims(Node node) const override { return kernels_.contains(node.op()); }
  Kernel compile(Node node) const override { return kernels_.at(node.op())(node); }

  // These ops hand bytes on without reading them, so any layout will do if both sides have it.
  void choose_layouts(Node node, NodeLayouts& layouts) const override {
    const bool has_subgraphs = !node.subgraphs().empty();
    for (const auto& link : format_facts(node).links) {
      const Placement kept = (has_subgraphs ? link.to.on(node) : node.input(0)).placement();
      for (const Port port : {link.from, link.to}) {
        if (port.is_inside()) continue;
        (port.raw.is_output ? layouts.outputs : layouts.inputs).at(port.raw.index) = kept;
      }
    }
  }

 private:
  std::unordered_map<std::string_view, Kernel (*)(Node)> kernels_{{"If", compile_if},
                                                                  {"Loop", compile_loop},
                                                                  {"Merge", compile_merge},
                                                                  {"Scan", compile_scan},
                                                                  {"Switch", compile_switch}};
};

}  // namespace
}  // namespace graft::control

GRAFT_PLUGIN(registry) {
  registry.add(
      graft::ExecutorDefinition{"control", "Runs branches and loops", [](const graft::Attributes&) {
                                  return std::make_unique<graft::control::ControlExecutor>();
                                }});
}
