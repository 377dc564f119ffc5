// If, Switch and Merge.
#include <numeric>

#include "kernels.h"

namespace graft::control {
namespace {

class If {
 public:
  explicit If(Node node)
      : arguments_(node.input_count() - 1), into_(node.output_count()), results_(into_.size()) {
    std::iota(into_.begin(), into_.end(), 0);
  }

  void operator()(const Call& call) {
    for (size_t i = 0; i < arguments_.size(); ++i) arguments_[i] = call.input(i + 1).raw();
    const size_t branch = call.input(0).item<bool>() ? 0 : 1;
    call.run_subgraph(branch, arguments_.data(), into_.data(), results_.data());
  }

 private:
  std::vector<const GraftTensor*> arguments_;
  std::vector<int32_t> into_;
  std::vector<const GraftTensor*> results_;
};

}  // namespace

Kernel compile_if(Node node) { return with_subgraphs(If(node)); }

// Switch and Merge are views, so a run that has its plan spends nothing on them.
Kernel compile_switch(Node /*node*/) {
  return {[](const Preparation& preparation) {
    preparation.view(preparation.input(1).item<bool>() ? 1 : 0, 0);
  }};
}

Kernel compile_merge(Node /*node*/) {
  return {[](const Preparation& preparation) {
    for (size_t i = 0; i < preparation.input_count(); ++i)
      if (!preparation.input(i).is_dead()) return preparation.view(0, i);
  }};
}

}  // namespace graft::control
