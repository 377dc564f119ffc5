#include "runtime/executors.h"

namespace graft {

OpenExecutor::OpenExecutor(const Configured<GraftExecutor>& configured) : part_(configured.part) {
  if (part_->open(part_->part.self, configured.options.raw(), &instance_) != GRAFT_OK)
    fail("executor \"", name(), "\": ", detail::host->last_error());
}

OpenExecutor::~OpenExecutor() {
  if (part_->close) part_->close(instance_);
}

bool OpenExecutor::claims(ir::Node& node) const {
  bool answer = false;
  detail::check(part_->claims(instance_, &node, &answer));
  return answer;
}

bool OpenExecutor::extends(std::span<ir::Node* const> group, ir::Node& next) const {
  bool answer = false;
  if (part_->extends && next.fault.empty())
    detail::check(part_->extends(instance_, group.data(), group.size(), &next, &answer));
  return answer;
}

void OpenExecutor::choose_layouts(ir::Node& node, GraftPlacement* inputs,
                                  GraftPlacement* outputs) const {
  if (part_->choose_layouts)
    detail::check(part_->choose_layouts(instance_, &node, inputs, outputs));
}

GraftKernel OpenExecutor::compile(ir::Node& node) const {
  GraftKernel kernel{sizeof(GraftKernel)};
  detail::check(part_->compile(instance_, &node, &kernel));
  return kernel;
}

Executors::Executors(const std::vector<Configured<GraftExecutor>>& configured) {
  for (const auto& entry : configured) executors_.push_back(std::make_unique<OpenExecutor>(entry));
}

const OpenExecutor* Executors::find(ir::Node& node) const {
  if (!node.fault.empty()) return nullptr;
  for (const auto& executor : executors_) {
    const bool is_allowed = node.executor.empty() || node.executor == executor->name();
    if (is_allowed && executor->claims(node)) return executor.get();
  }
  return nullptr;
}

const OpenExecutor& Executors::select(ir::Node& node) const {
  if (const OpenExecutor* executor = find(node)) return *executor;
  require(node.executor.empty(), "it is pinned to the executor \"", node.executor,
          "\", which is not in the pipeline or does not claim it");
  std::vector<std::string> tried;
  tried.reserve(executors_.size());
  for (const auto& executor : executors_) tried.emplace_back(executor->name());
  const auto& inputs = node.inputs.values;
  const ir::Value* typical = !inputs.empty() && inputs[0] ? inputs[0] : node.outputs.at(0);
  const char* usual = node.subgraphs.empty() ? "generic" : "control";
  const bool lacks_usual = std::find(tried.begin(), tried.end(), usual) == tried.end();
  fail("no executor runs it in ", typical->type.dtype(), "; tried ",
       tried.empty() ? "none" : join(tried), ".",
       lacks_usual ? cat(" Add \"", usual, "\" to \"executors\".") : "");
}

}  // namespace graft
