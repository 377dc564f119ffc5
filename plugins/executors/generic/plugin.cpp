#include "kernels.h"

namespace graft::generic {
namespace {

class GenericExecutor : public Executor {
 public:
  GenericExecutor() {
    add_basic_kernels(table_);
    add_network_kernels(table_);
  }

  bool claims(Node node) const override {
    const auto entry = table_.find(node.op());
    return entry != table_.end() && (!entry->second.supports || entry->second.supports(node));
  }

  Kernel compile(Node node) const override { return table_.at(node.op()).compile(node); }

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
