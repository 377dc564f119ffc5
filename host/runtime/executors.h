// The executors of a pipeline, opened for one model.
#pragma once

#include "ir/ir.h"
#include "pipeline/pipeline.h"

namespace graft {

class OpenExecutor {
 public:
  explicit OpenExecutor(const Configured<GraftExecutor>& configured);
  OpenExecutor(const OpenExecutor&) = delete;
  OpenExecutor& operator=(const OpenExecutor&) = delete;
  ~OpenExecutor();

  const char* name() const { return part_->part.name; }
  bool has_queue() const { return part_->wait != nullptr; }
  bool compiles_concurrently() const { return part_->compiles_concurrently; }

  bool claims(ir::Node& node) const;
  bool extends(std::span<ir::Node* const> group, ir::Node& next) const;
  void choose_layouts(ir::Node& node, GraftPlacement* inputs, GraftPlacement* outputs) const;
  GraftKernel compile(ir::Node& node) const;
  void wait() const { detail::check(part_->wait(instance_)); }
  void drain() const { part_->wait(instance_); }  // Whether or not its kernels fail.

 private:
  Part<GraftExecutor> part_;
  void* instance_ = nullptr;
};

class Executors {
 public:
  explicit Executors(const std::vector<Configured<GraftExecutor>>& configured);

  // The one that the node is pinned to, or else the first that claims it; null if none does.
  const OpenExecutor* find(ir::Node& node) const;
  // The same, but fails with advice.
  const OpenExecutor& select(ir::Node& node) const;

 private:
  std::vector<std::unique_ptr<OpenExecutor>> executors_;
};

}  // namespace graft
