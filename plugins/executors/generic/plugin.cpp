#include "kernels.h"
#include "special/special.h"

namespace graft::generic {
namespace {

class GenericExecutor : public Executor {
 public:
  GenericExecutor() {
    add_basic_kernels(table_);
    add_network_kernels(table_);
    special::add_kernels(table_);
  }

  bool claims(Node node) const override {
    const auto entry = table_.find(node.op());
    return entry != table_.end() && (!entry->second.supports || entry->second.supports(node));
  }

  Kernel compile(Node node) const override { return table_.at(node.op()).compile(node); }

  // Everything else is plain.
  void choose_layouts(Node node, NodeLayouts& layouts) const override {
    if (node.has_trait(GRAFT_TRAIT_READS_SHAPES)) layouts.inputs[0] = node.input(0).placement();
    if (!node.is("ConvertLayout")) return;
    const std::string format(node.text("format"));
    layouts.inputs[0] = {format, std::string(node.text("from"))};
    layouts.outputs[0] = {format, std::string(node.text("to"))};
  }

 private:
  KernelTable table_;
};

}  // namespace
}  // namespace graft::generic

GRAFT_PLUGIN(registry) {
  registry.add(graft::ExecutorDefinition{
      "generic", "Runs every op in plain loops; the reference for the other executors",
      [](const graft::Attributes&) {
        return std::make_unique<graft::generic::GenericExecutor>();
      }});
}
