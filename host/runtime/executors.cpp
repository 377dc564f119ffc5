#include "runtime/executors.h"

#include "runtime/threads.h"

namespace graft {
namespace {

// A node with subgraphs of its own to run only hands values on, wherever they lie.
bool works_where_outputs_lie(const OpenExecutor& executor, const ir::Node& node) {
  if (!node.subgraphs.empty() && !executor.has_memory()) return true;
  return executor.device() == (node.outputs.empty() ? "" : node.outputs.front()->device);
}

bool may_run(const OpenExecutor& executor, ir::Node& node) {
  return (node.executor.empty() || node.executor == executor.name()) && executor.claims(node);
}

template <GraftCopyKind kind>
GraftStatus prepare_transfer(void* device, const GraftCall* /*call*/, GraftPrepared* prepared) {
  prepared->self = device;
  prepared->run = [](void* self, const GraftCall* call) {
    const Tensor from(call->inputs[0]);
    return detail::guard([&] {
      static_cast<OpenExecutor*>(self)->copy(call->outputs[0]->data, from.data(), from.byte_size(),
                                             kind);
    });
  };
  return GRAFT_OK;
}

}  // namespace

bool is_transfer(const ir::Node& node) {
  return node.has_trait(GRAFT_TRAIT_MOVES) && node.fault.empty() &&
         node.inputs.values.at(0)->device != node.outputs.at(0)->device;
}

OpenExecutor::OpenExecutor(const Configured<GraftExecutor>& configured, size_t threads)
    : part_(configured.part) {
  if (part_->open(part_->part.self, configured.options.raw(), threads, &instance_) != GRAFT_OK)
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
  if (part_->extends && next.fault.empty() && works_where_outputs_lie(*this, next))
    detail::check(part_->extends(instance_, group.data(), group.size(), &next, &answer));
  return answer;
}

void OpenExecutor::choose_layouts(ir::Node& node, GraftPlacement* inputs,
                                  GraftPlacement* outputs) const {
  if (is_transfer(node)) {
    const ir::Value& moved = *node.inputs.values[0];
    inputs[0] = outputs[0] = {moved.format.c_str(), moved.layout.c_str()};
  } else if (part_->choose_layouts) {
    detail::check(part_->choose_layouts(instance_, &node, inputs, outputs));
  }
}

GraftKernel OpenExecutor::compile(ir::Node& node) const {
  GraftKernel kernel{sizeof(GraftKernel)};
  if (is_transfer(node)) {
    kernel.self = const_cast<OpenExecutor*>(this);
    kernel.prepare = node.outputs[0]->device.empty() ? prepare_transfer<GRAFT_COPY_TO_HOST>
                                                     : prepare_transfer<GRAFT_COPY_TO_DEVICE>;
  } else {
    detail::check(part_->compile(instance_, &node, &kernel));
  }
  return kernel;
}

void OpenExecutor::record_time(int64_t& nanoseconds) const {
  if (part_->record_time) detail::check(part_->record_time(instance_, &nanoseconds));
}

std::byte* OpenExecutor::allocate(size_t bytes) const {
  void* address = nullptr;
  if (part_->allocate(instance_, bytes, &address) != GRAFT_OK)
    fail("executor \"", name(), "\": ", detail::host->last_error());
  return static_cast<std::byte*>(address);
}

Executors::Executors(const std::vector<Configured<GraftExecutor>>& configured, size_t threads) {
  threads = usable_threads(threads);
  for (const auto& entry : configured)
    executors_.push_back(std::make_unique<OpenExecutor>(entry, threads));
}

const OpenExecutor* Executors::find(ir::Node& node) const {
  if (!node.fault.empty()) return nullptr;
  if (is_transfer(node)) {
    const OpenExecutor* from = device_of(*node.inputs.values[0]);
    const OpenExecutor* to = device_of(*node.outputs[0]);
    require(!from || !to, "a transfer between two devices must go by way of the host");
    return from ? from : to;
  }
  for (const auto& executor : executors_)
    if (works_where_outputs_lie(*executor, node) && may_run(*executor, node)) return executor.get();
  return nullptr;
}

const OpenExecutor* Executors::device_for(ir::Node& node) const {
  if (!node.fault.empty()) return nullptr;
  for (const auto& executor : executors_)
    if (may_run(*executor, node)) return executor->has_memory() ? executor.get() : nullptr;
  return nullptr;
}

bool Executors::has_device() const {
  return std::ranges::any_of(executors_, &OpenExecutor::has_memory);
}

const OpenExecutor* Executors::device_of(const ir::Value& value) const {
  if (value.device.empty()) return nullptr;
  for (const auto& executor : executors_)
    if (executor->device() == value.device) return executor.get();
  fail("no executor of the pipeline has the device \"", value.device, '"');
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
  const bool lacks_usual = !std::ranges::contains(tried, usual);
  fail("no executor runs it in ", typical->type.dtype(), "; tried ",
       tried.empty() ? "none" : join(tried), ".",
       lacks_usual ? cat(" Add \"", usual, "\" to \"executors\".") : "");
}

}  // namespace graft
