// %c = Conv(%x, %w)        %y = Fused(%x, %z) on "simd" graph(%a, %b) {
// %s = Add(%c, %z)    =>     %c = Conv(%a, %w)  %s = Add(%c, %b)  %r = Relu(%s)  return %r
// %y = Relu(%s)            }
#include <graft/pass.h>

#include <memory_resource>
#include <set>

namespace {

using namespace graft;

constexpr size_t max_group_size = 32;  // Keeps the pass linear.

struct Group {
  std::vector<Node> nodes;  // Producers first. Only the last one's output is used outside.
  std::string executor;
};

// Splits one graph. A group has a single exit, so no path can leave it and come back.
class GroupFinder {
 public:
  GroupFinder(const PassRun& run, Graph graph) : run_(run), nodes_(graph.nodes()) {
    positions_.reserve(nodes_.size());
    for (const Node node : nodes_) {
      positions_[node] = is_free_.size();
      is_free_.push_back(can_join(node));
      for (const Node control : node.control_inputs()) is_free_[positions_.at(control)] = false;
    }
  }

  std::vector<Group> find() {
    std::vector<Group> groups;
    for (size_t first = 0; first < nodes_.size(); ++first) {
      if (!is_free_[first]) continue;
      std::vector<Node> members = grow(nodes_[first]);
      if (members.size() < 2) continue;
      for (const Node member : members) is_free_[positions_.at(member)] = false;
      groups.push_back({std::move(members), run_.executor_of(nodes_[first])});
    }
    return groups;
  }

 private:
  static bool can_join(Node node) {
    return node.fault().empty() && node.output_count() == 1 && node.subgraphs().empty() &&
           node.executor().empty() && node.control_inputs().empty();
  }

  bool is_free(Node node) const { return node && is_free_[positions_.at(node)]; }

  // The longest group from `first` on that its executor would run.
  std::vector<Node> grow(Node first) const {
    std::vector<Node> members{first};
    std::set<size_t> readers;  // The positions of those outside that read a value of the group.
    size_t closed_size = 1;
    while (members.size() < max_group_size && add_readers(members.back(), readers)) {
      const Node next = nodes_[readers.extract(readers.begin()).value()];
      if (!is_free(next)) break;
      add_dequantizers(next, members);
      if (!run_.executor_extends(members, next)) break;
      members.push_back(next);
      if (readers.empty()) closed_size = members.size();
    }
    members.resize(closed_size);
    return members;
  }

  // Those that only `reader` needs come with it, so that their floats are never stored.
  void add_dequantizers(Node reader, std::vector<Node>& members) const {
    for (const Value input : reader.inputs()) {
      const Node node = input.producer("DequantizeLinear");
      if (is_free(node) && input.only_user() == reader && !std::ranges::contains(members, node) &&
          run_.executor_extends(members, node))
        members.push_back(node);
    }
  }

  // False if the node must be the last of its group.
  bool add_readers(Node node, std::set<size_t>& readers) const {
    const std::vector<Use> uses = node.output().uses();
    for (const Use& use : uses) {
      if (!use.node) return false;
      readers.insert(positions_.at(use.node));
    }
    return !uses.empty();
  }

  const PassRun& run_;
  std::vector<Node> nodes_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<Node, size_t> positions_{&memory_};
  std::vector<bool> is_free_;  // By position.
};

void wrap(const Rewriter& rewriter, const Group& group) {
  const Builder body = rewriter.subgraph();
  std::vector<Value> operands;
  std::unordered_map<Value, Value> inside;
  for (const Node node : group.nodes) {
    for (const Value input : node.inputs()) {
      if (!input || input.constant() || inside.contains(input)) continue;
      operands.push_back(input);
      Builder::copy_labels(input, inside[input] = body.argument(input.type()));
    }
    body.copy_nodes({node}, inside);
  }
  const Value exit = group.nodes.back().output();
  body.result(inside.at(exit));

  const Node fused = rewriter.add({.op = "Fused",
                                   .inputs = operands,
                                   .subgraphs = {body.graph()},
                                   .name = std::string(group.nodes.front().name()),
                                   .executor = group.executor});
  Builder::copy_labels(exit, fused.output());
  Rewriter::replace(exit, fused.output());
}

void fuse_groups(const PassRun& run) {
  for (const Graph graph : run.graph().with_subgraphs()) {
    if (graph.parent().is("Fused")) continue;
    for (const Group& group : GroupFinder(run, graph).find()) {
      run.rewrite(std::string(group.nodes.front().op()), graph, [&](Rewriter& rewriter) {
        wrap(rewriter, group);
        return true;
      });
    }
  }
}

}  // namespace

GRAFT_PLUGIN(registry) {
  registry.add(Pass{.name = "fuse-groups",
                    .summary = "Wraps the nodes that an executor would run as one kernel",
                    .run = fuse_groups,
                    .needs = {"edges-agree"},
                    .destroys = {"layouts-assigned"}});
}
