// One run of a pass: its rewrites, as transactions, and the worklist that drives its rules.
#pragma once

#include <graft/session.h>

#include <deque>
#include <unordered_set>

#include "compiler/observer.h"
#include "runtime/executors.h"

struct GraftPassRun {
 public:
  GraftPassRun(graft::ir::Model& model, const graft::Pipeline& pipeline,
               const graft::Executors& executors, const graft::Observer& observer,
               graft::PassReport& report)
      : report(report),
        model_(model),
        pipeline_(pipeline),
        executors_(executors),
        observer_(observer) {}

  // Returns whether the pass changed the graph.
  bool run(const graft::Configured<GraftPass>& pass);

  // The one place where rewrites are checked, counted and followed up.
  bool rewrite(const GraftRule& rule, GraftNode* node);
  void apply_rules(std::span<const GraftRule> rules);
  void infer_types();
  std::vector<GraftValue*> evaluate(GraftNode& node, const std::string& executor);
  const graft::Executors& executors() {
    report.asks_executors = true;
    return executors_;
  }

  graft::PassReport& report;

 private:
  bool may_match(const GraftRule& rule) const;
  void follow_up(const graft::ir::Journal& journal);
  void enqueue(GraftNode* node);
  void enqueue_users(const GraftNode& node);
  void enqueue_all(GraftGraph& graph);

  graft::ir::Model& model_;
  const graft::Pipeline& pipeline_;
  const graft::Executors& executors_;
  const graft::Observer& observer_;
  bool has_changed_ = false;
  std::deque<GraftNode*> worklist_;
  std::unordered_set<GraftNode*> stale_;  // Their inputs changed since their types were inferred.
  std::map<std::string, graft::Executors> evaluators_;
};
