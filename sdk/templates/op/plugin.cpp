#include <graft/executor.h>
#include <graft/op.h>

namespace {

// y = scale * x^3
graft::Op cube() {
  const auto infer = [](const graft::Inference& node) {
    const graft::Type x = node.input(0);
    graft::require(x.dtype() == graft::DType::f32, "the input is ", x.dtype(), ", not float32");
    node.set_output(0, x.without_contents());
  };
  return {.name = "example.Cube",
          .inputs = {1},
          .outputs = {1},
          .attributes = {{"scale", 1.0F}},
          .traits = GRAFT_TRAIT_PURE | GRAFT_TRAIT_ELEMENTWISE,
          .infer = infer};
}

class Kernels : public graft::Executor {
  bool claims(graft::Node node) const override { return node.is("example.Cube"); }

  graft::Kernel compile(graft::Node node) const override {
    return graft::Kernel::of([scale = node.real("scale")](const graft::Call& call) {
      const auto x = call.input(0).span<float>();
      const auto y = call.output().span<float>();
      for (size_t i = 0; i < y.size(); ++i) y[i] = scale * x[i] * x[i] * x[i];
    });
  }
};

}  // namespace

GRAFT_PLUGIN(registry) {
  registry.add(graft::OpLibrary{"@PART@", "Defines example.Cube", {cube()}});
  registry.add(graft::ExecutorDefinition{
      .name = "@PART@.kernels",
      .summary = "Runs example.Cube",
      .open = [](const graft::Attributes& /*options*/) { return std::make_unique<Kernels>(); }});
}
