// If and Case with their conditions, and the ops of dataflow branches.
#include <numeric>

#include "common/truth.h"
#include "kernels.h"

namespace graft::control {
namespace {

class Branches {
 public:
  explicit Branches(Node node)
      : is_case_(node.is("Case")),
        count_(node.subgraphs().size()),
        arguments_(node.input_count() - 1),
        into_(node.output_count()),
        results_(into_.size()) {
    std::ranges::iota(into_, 0);
  }

  void operator()(const Call& call) {
    for (size_t i = 0; i < arguments_.size(); ++i) arguments_[i] = call.input(i + 1).raw();
    call.run_subgraph(choose(call.input(0)), arguments_.data(), into_.data(), results_.data());
  }

 private:
  size_t choose(Tensor condition) const {
    if (is_case_) return branch_at(condition.item<int64_t>(), count_);
    return truth_of(condition) ? 0 : 1;
  }

  bool is_case_;
  size_t count_;
  std::vector<const GraftTensor*> arguments_;
  std::vector<int32_t> into_;
  std::vector<const GraftTensor*> results_;
};

}  // namespace

Kernel compile_branches(Node node) { return with_subgraphs(Branches(node)); }

Kernel compile_truth(Node /*node*/) {
  return Kernel::of(
      [](const Call& call) { *call.output().data<bool>() = truth_of(call.input(0)); });
}

Kernel compile_string_length(Node /*node*/) {
  return Kernel::of([](const Call& call) {
    std::ranges::transform(call.input(0).span<const GraftString>(), call.output().data<int64_t>(),
                           [](GraftString text) { return static_cast<int64_t>(text.size); });
  });
}

// Switch and Merge are views, so a run that has its plan spends nothing on them.
Kernel compile_switch(Node /*node*/) {
  return {[](const Preparation& preparation) {
    preparation.view(preparation.input(1).item<bool>() ? 1 : 0, 0);
  }};
}

Kernel compile_merge(Node node) {
  std::vector<int32_t> slots(node.input_count());
  std::ranges::iota(slots, 0);
  std::ranges::copy(node.ints("slots"), slots.begin());
  return {[slots](const Preparation& preparation) {
    size_t live = 0;
    while (!preparation.input(live) || preparation.input(live).is_dead()) ++live;
    preparation.view(0, live);
    if (!preparation.output(1)) return;
    preparation.run(
        [slot = slots[live]](const Call& call) { *call.output(1).data<int32_t>() = slot; });
  }};
}

Kernel compile_copy(Node /*node*/) {
  return Kernel::of([](const Call& call) {
    std::copy_n(call.input(0).data(), call.input(0).byte_size(), call.output().data());
  });
}

Kernel compile_token(Node /*node*/) {
  return Kernel::of([](const Call& call) { *call.output().data<bool>() = true; });
}

}  // namespace graft::control
