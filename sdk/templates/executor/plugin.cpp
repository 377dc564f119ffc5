#include <graft/executor.h>

namespace {

void relu(const graft::Call& call) {
  const auto x = call.input(0).span<float>();
  const auto y = call.output().span<float>();
  call.parallel_for(call.output().count(), [&](int64_t begin, int64_t end, size_t /*worker*/) {
    for (int64_t i = begin; i < end; ++i) y[i] = x[i] < 0 ? 0 : x[i];
  });
}

// The nodes that it does not claim go to the pipeline's next executor.
class Executor : public graft::Executor {
  bool claims(graft::Node node) const override {
    return node.is("Relu") && node.input(0).dtype() == graft::DType::f32;
  }

  graft::Kernel compile(graft::Node /*node*/) const override { return graft::Kernel::of(&relu); }
};

}  // namespace

GRAFT_PLUGIN(registry) {
  registry.add(graft::ExecutorDefinition{
      .name = "@PART@",
      .summary = "Runs Relu in float32",
      .open = [](const graft::Attributes& /*options*/) { return std::make_unique<Executor>(); }});
}
