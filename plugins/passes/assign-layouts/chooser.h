// Decides how each value lies, and how each of its users wants it. It adds no node.
#pragma once

#include <graft/pass.h>

#include <memory_resource>

#include "common/ties.h"

namespace graft::layouts {

// Labels values as it goes, because executors choose by how their inputs lie. So it must work
// within a rewrite.
class Chooser {
 public:
  explicit Chooser(const PassRun& run) : run_(run) {}

  // Takes the graph's arguments as they lie. Its results are wanted plain.
  void choose(Graph graph);

  // None for a use that was not asked about: by a faulty node, or within a fused group.
  const Placement* wanted(Graph graph, Use use) const;
  bool has_relabelled() const { return has_relabelled_; }

 private:
  NodeLayouts carry_through(Node node);
  void choose_inside(Node node, const std::vector<Tie>& ties, const std::vector<Placement>& chosen);
  Placement settle(Node node, const Tie& tie) const;
  std::optional<Placement> wanted_by_all(const std::vector<Value>& values) const;
  void place(Value value, const Placement& placement);

  const PassRun& run_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<Node, std::vector<Placement>> inputs_{&memory_};
  std::unordered_map<Graph, std::vector<Placement>> results_;
  bool has_relabelled_ = false;
};

}  // namespace graft::layouts
