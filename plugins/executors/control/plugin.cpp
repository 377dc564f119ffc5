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
      if (!link.from.on(node)) continue;
      const Placement kept = has_subgraphs ? link.to.on(node).placement() : passed_on(node);
      for (const Port port : {link.from, link.to}) {
        if (port.is_inside()) continue;
        (port.raw.is_output ? layouts.outputs : layouts.inputs).at(port.raw.index) = kept;
      }
    }
  }

 private:
  // That of the first input, unless another input of a Merge could not be converted to it.
  static Placement passed_on(Node node) {
    const Placement first = node.input(0) ? node.input(0).placement() : Placement();
    const auto fits = [&](Value input) {
      return !input || input.placement().same_bytes(first) ||
             input.type().has_rank(first.format.size());
    };
    return !node.is("Merge") || std::ranges::all_of(node.inputs(), fits) ? first : Placement();
  }

  std::unordered_map<std::string_view, Kernel (*)(Node)> kernels_{
      {"Case", compile_branches},  {"ControlTrigger", compile_token},
      {"Copy", compile_copy},      {"Enter", compile_frame},
      {"If", compile_branches},    {"Loop", compile_loop},
      {"Merge", compile_merge},    {"NoOp", compile_token},
      {"Scan", compile_scan},      {"StringLength", compile_string_length},
      {"Switch", compile_switch},  {"Truth", compile_truth},
      {"While", compile_while},    {"Exit", compile_frame},
      {"LoopCond", compile_frame}, {"NextIteration", compile_frame}};
};

}  // namespace
}  // namespace graft::control

GRAFT_PLUGIN(registry) {
  registry.add(
      graft::ExecutorDefinition{"control", "Runs branches and loops", [](const graft::Attributes&) {
                                  return std::make_unique<graft::control::ControlExecutor>();
                                }});
}
