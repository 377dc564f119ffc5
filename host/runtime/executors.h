// The executors of a pipeline, opened for one model.
#pragma once

#include "ir/ir.h"
#include "pipeline/pipeline.h"
#include "system/buffer.h"

namespace graft {

// Whether the node copies a value from one memory to another.
bool is_transfer(const ir::Node& node);

class OpenExecutor final : public DeviceMemory {
 public:
  OpenExecutor(const Configured<GraftExecutor>& configured, size_t threads);
  OpenExecutor(const OpenExecutor&) = delete;
  OpenExecutor& operator=(const OpenExecutor&) = delete;
  ~OpenExecutor();

  const char* name() const { return part_->part.name; }
  bool has_queue() const { return part_->wait != nullptr; }
  bool has_memory() const { return part_->allocate != nullptr; }
  // The label of the values in its memory.
  std::string_view device() const { return has_memory() ? name() : ""; }
  bool compiles_concurrently() const { return part_->compiles_concurrently; }

  bool claims(ir::Node& node) const;
  bool extends(std::span<ir::Node* const> group, ir::Node& next) const;
  void choose_layouts(ir::Node& node, GraftPlacement* inputs, GraftPlacement* outputs) const;
  GraftKernel compile(ir::Node& node) const;
  void wait() const { detail::check(part_->wait(instance_)); }
  void drain() const { part_->wait(instance_); }  // Whether or not its kernels fail.
  void record_time(int64_t& nanoseconds) const;

  std::byte* allocate(size_t bytes) const override;
  void release(std::byte* address) const override { part_->release(instance_, address); }
  void copy(void* to, const void* from, size_t bytes, GraftCopyKind kind) const override {
    detail::check(part_->copy(instance_, to, from, bytes, kind));
  }

 private:
  Part<GraftExecutor> part_;
  void* instance_ = nullptr;
};

class Executors {
 public:
  // 0 threads is one for each core.
  explicit Executors(const std::vector<Configured<GraftExecutor>>& configured, size_t threads = 1);

  // The one that the node is pinned to, or else the first that claims it and works in the memory
  // where its outputs lie; null if none does.
  const OpenExecutor* find(ir::Node& node) const;
  // The same, but fails with advice.
  const OpenExecutor& select(ir::Node& node) const;
  // The first that claims the node, wherever its outputs lie, if that one has its own memory.
  const OpenExecutor* device_for(ir::Node& node) const;
  bool has_device() const;
  // Null for the host.
  const OpenExecutor* device_of(const ir::Value& value) const;

 private:
  std::vector<std::unique_ptr<OpenExecutor>> executors_;
};

}  // namespace graft
