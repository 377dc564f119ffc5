#include "verify/testbed.h"

#include <ranges>

#include "ir/inference.h"
#include "messages/activity.h"
#include "runtime/executable.h"
#include "session/signature.h"
#include "tools/random_inputs.h"
#include "verify/surgery.h"

namespace graft::cli {
namespace {

class Loaded {
 public:
  Loaded(std::unique_ptr<Compiler> compiler, size_t threads)
      : compiler_(std::move(compiler)),
        signature_(*compiler_->model().root),
        executable_(*compiler_->model().root, compiler_->executors(), threads) {}

  std::vector<Array> run(const std::vector<Array>& inputs, double timeout) const {
    const std::vector<Tensor> views = tools::views_of(inputs);
    signature_.check(views);
    std::vector<const GraftTensor*> arguments(views.size());
    std::ranges::transform(views, arguments.begin(), &Tensor::raw);
    const auto limit = std::chrono::milliseconds(static_cast<int64_t>(timeout * 1e3));
    return executable_.run(arguments.data(), {std::chrono::steady_clock::now() + limit});
  }

 private:
  std::unique_ptr<Compiler> compiler_;
  Signature signature_;
  Executable executable_;
};

Runnable load(std::unique_ptr<Compiler> compiler, size_t threads) {
  check_runnable(compiler->model());
  return std::bind_front(&Loaded::run, std::make_shared<Loaded>(std::move(compiler), threads));
}

std::unique_ptr<Compiler> resumed(const Pipeline& pipeline, const ir::Model& graph) {
  auto compiler = std::make_unique<Compiler>(pipeline);
  compiler->resume(graph);
  return compiler;
}

}  // namespace

// The user's plugin folders are not searched for the reference, since they are under test.
Testbed::Testbed(const SessionOptions& options)
    : threads_(options.threads),
      pipeline_(load_pipeline(options.pipeline, options.plugins)),
      reference_(load_pipeline("verify", {})) {
  const auto append = [](auto& list, const auto& more) { list.append_range(more); };
  append(reference_.ops, pipeline_.ops);
  append(reference_.layouts, pipeline_.layouts);
  for (const auto& executor : reference_.executors) trusted_.insert(executor.part->part.name);
  for (const auto& executor : pipeline_.executors)
    if (!trusted_.contains(executor.part->part.name)) reference_.executors.push_back(executor);
}

std::vector<Testbed::Claim> Testbed::claims(const ir::Model& graph) const {
  return claims_in(*resumed(pipeline_, graph));
}

std::set<std::string> Testbed::ops_without_reference(const ir::Model& graph) const {
  const auto compiler = hand_over(graph, {});
  const std::vector<ir::Node*> nodes = ir::all_nodes(compiler->model());
  std::set<std::string> ops;
  for (const Claim& claim : claims_in(*compiler)) ops.insert(nodes[claim.place]->op);
  return ops;
}

std::vector<Testbed::Claim> Testbed::claims_in(const Compiler& compiler) const {
  std::vector<Claim> found;
  const std::vector<ir::Node*> nodes = ir::all_nodes(compiler.model());
  for (size_t place = 0; place < nodes.size(); ++place) {
    const ir::Node* parent = nodes[place]->graph->parent;
    if (parent && is_group(*parent)) continue;
    const OpenExecutor* executor = compiler.executors().find(*nodes[place]);
    if (executor && !trusted_.contains(executor->name()))
      found.push_back({place, executor->name()});
  }
  return found;
}

std::unique_ptr<Compiler> Testbed::hand_over(const ir::Model& graph,
                                             std::span<const Claim> kept) const {
  auto compiler = resumed(reference_, graph);
  ir::Model& model = compiler->model();
  ir::infer_all(model);  // Within a pass, types lag behind the rewrites.
  const std::vector<ir::Node*> nodes = ir::all_nodes(model);
  std::unordered_map<const ir::Node*, std::string> pins;
  for (const auto& [place, executor] : kept) pins[nodes[place]] = executor;
  for (ir::Value* value : model.owned_values)
    if (!value->producer || !pins.contains(value->producer)) value->device.clear();
  // Inner nodes come first, since dissolving a group copies them.
  for (ir::Node* node : std::views::reverse(nodes)) {
    if (pins[node].empty() && is_group(*node) && !trusted_.contains(node->executor))
      dissolve(*node);
    node->executor = pins[node];
  }
  compiler->run_passes();
  return compiler;
}

Runnable Testbed::on_reference(const ir::Model& graph, std::span<const Claim> kept) const {
  return load(hand_over(graph, kept), threads_);
}

Runnable Testbed::as_it_is(const ir::Model& graph) const {
  std::set<std::string> names;
  for (const Claim& claim : claims(graph)) names.insert(cat('"', claim.executor, '"'));
  const std::string what = names.empty() ? "a kernel" : cat("a kernel of ", join(names, " or "));
  const Activity compiling(what);
  return
      [what, run = load(resumed(pipeline_, graph), threads_)](const auto& inputs, double timeout) {
        const Activity running(what);
        return run(inputs, timeout);
      };
}

}  // namespace graft::cli
