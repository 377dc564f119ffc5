#include <graft/executor.h>

#include "lists.h"
#include "ml.h"

namespace graft::ml {
namespace {

constexpr std::string_view domain = "ai.onnx.ml.";

const Operators& operators() {
  static const Operators all = [] {
    Operators ops;
    add_category_ops(ops);
    add_feature_ops(ops);
    add_linear_ops(ops);
    add_svm_ops(ops);
    add_tree_ops(ops);
    for (Operator& op : ops) op.definition.name.insert(0, domain);
    return ops;
  }();
  return all;
}

const Operator* operator_of(Node node) {
  if (!node.op().starts_with(domain)) return nullptr;
  for (const Operator& op : operators())
    if (node.is(op.definition.name)) return &op;
  return nullptr;
}

class MlExecutor : public Executor {
 public:
  bool claims(Node node) const override { return operator_of(node) != nullptr; }

  Kernel compile(Node node) const override {
    Kernel kernel = operator_of(node)->compile(node);
    if (node.has(tensor_attributes))
      for (size_t i = 1; i < node.input_count(); ++i) kernel.packed_inputs.push_back(i);
    return kernel;
  }
};

}  // namespace
}  // namespace graft::ml

GRAFT_PLUGIN(registry) {
  using namespace graft;
  OpLibrary library{"ml.ops", "The ops of ai.onnx.ml"};
  for (const ml::Operator& op : ml::operators()) library.ops.push_back(op.definition);
  registry.add(std::move(library));
  registry.add(ExecutorDefinition{
      .name = "ml",
      .summary = "Runs tree ensembles, linear models, SVMs and the other ops of ai.onnx.ml",
      .open = [](const Attributes&) { return std::make_unique<ml::MlExecutor>(); },
      .compiles_concurrently = true});
}
