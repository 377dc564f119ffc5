// Connected nodes that one device claims are a region. It goes there whole or not at all, by
// whether its work pays for the values that enter and leave it.
#include <unordered_set>

#include "common/axis_order.h"
#include "common/ties.h"
#include "partition.h"

namespace graft::partition {
namespace {

constexpr double usual_size = 16;  // For a dimension that only a run knows.

double size_of(Dim dim) { return dim.is_static() ? static_cast<double>(dim.value()) : usual_size; }

double count_of(Value value) {
  if (!value.type().has_rank()) return usual_size * usual_size;
  double count = 1;
  for (const Dim dim : value.type().shape()) count *= size_of(dim);
  return count;
}

// Multiplications for a product, and elements for anything else.
double work_of(Node node) {
  double work = 0;
  if (node.is("Fused")) {
    for (const Node member : node.subgraph(0).nodes()) work += work_of(member);
    return work;
  }
  const double count = count_of(node.output());
  const auto size = [&](size_t input, int64_t axis) {
    return size_of(node.input(input).type().dim(axis));
  };
  const auto for_each_filter = [&] {
    return count_of(node.input(1)) / std::max(1.0, size(1, AxisOrder(node).taps_first() ? -1 : 0));
  };
  if (node.is("MatMul")) return count * size(0, -1);
  if (node.is("Gemm")) return count * size(0, node.flag("transA") ? 0 : 1);
  if (node.is("graft.Attention")) return 2 * count * size(1, -2);
  if (node.is("Conv")) return count * for_each_filter();
  if (node.is("ConvTranspose")) return count_of(node.input(0)) * for_each_filter();
  const Value input = node.input(0);
  return std::max(count, input && !input.constant() ? count_of(input) : 0);
}

bool is_small(Value value) { return value.type().is_static() && count_of(value) <= 64; }

// The nodes whose small results follow from shapes, or serve only to give shapes. The host computes
// those while it plans, and would otherwise have to wait for them.
std::unordered_set<Node> shape_arithmetic(const std::vector<Node>& nodes) {
  std::unordered_set<Node> from_shapes;
  const auto is_known = [&](Value value) {
    return !value || (value.constant() ? is_small(value) : from_shapes.contains(value.producer()));
  };
  for (const Node node : nodes)
    if (std::ranges::all_of(node.outputs(), is_small) &&
        (node.has_trait(GRAFT_TRAIT_READS_SHAPES) || std::ranges::all_of(node.inputs(), is_known)))
      from_shapes.insert(node);

  std::unordered_set<Node> for_shapes;
  const auto gives_a_shape = [&](const Use& use) {
    return use.node && (use.node.is_value_input(use.index) || for_shapes.contains(use.node));
  };
  const auto serves_shapes = [&](Value value) {
    return is_small(value) && std::ranges::all_of(value.uses(), gives_a_shape);
  };
  for (size_t i = nodes.size(); i-- > 0;)
    if (std::ranges::all_of(nodes[i].outputs(), serves_shapes)) for_shapes.insert(nodes[i]);
  from_shapes.merge(for_shapes);
  return from_shapes;
}

struct Region {
  std::string device;
  std::vector<Node> nodes;
  double work = 0;
  double traffic = 0;  // The elements that enter or leave.
  bool is_pinned = false;
};

class RegionFinder {
 public:
  RegionFinder(const PassRun& run, Graph graph) : nodes_(graph.nodes()) {
    const auto on_host = shape_arithmetic(nodes_);
    for (const Node node : nodes_) {
      if (runs_subgraphs(node) || node.output_count() == 0 ||
          (node.executor().empty() && on_host.contains(node)))
        continue;
      if (std::string device = run.device_for(node); !device.empty())
        devices_[node] = std::move(device);
    }
  }

  std::vector<Region> find() {
    std::vector<Region> regions;
    for (const Node node : nodes_)
      if (devices_.contains(node) && taken_.insert(node).second) regions.push_back(grow(node));
    return regions;
  }

 private:
  Region grow(Node first) {
    Region region{devices_.at(first), {first}};
    std::unordered_set<Value> crossing;
    const auto follow = [&](Value value, Node neighbour) {
      const auto found = devices_.find(neighbour);
      if (found == devices_.end() || found->second != region.device) {
        if (crossing.insert(value).second) region.traffic += count_of(value);
      } else if (taken_.insert(neighbour).second) {
        region.nodes.push_back(neighbour);
      }
    };
    for (size_t next = 0; next < region.nodes.size(); ++next) {
      const Node node = region.nodes[next];
      region.work += work_of(node);
      region.is_pinned |= !node.executor().empty();
      for (size_t i = 0; i < node.input_count(); ++i)
        if (const Value input = node.input(i);
            input && !input.constant() && !node.is_value_input(i))
          follow(input, input.producer());
      for (const Value output : node.outputs()) {
        for (const auto& [user, index] : output.uses())
          if (!user || !user.has_trait(GRAFT_TRAIT_READS_SHAPES))
            follow(output, user && user.is_value_input(index) ? Node() : user);
      }
    }
    return region;
  }

  std::vector<Node> nodes_;
  std::unordered_map<Node, std::string> devices_;
  std::unordered_set<Node> taken_;
};

// Where the subgraphs produce the tie's value or, if they only read it, where all its readers run.
std::string device_of(Node node, const Tie& tie) {
  std::vector<std::string> votes;
  for (const Value result : tie.results(node))
    if (result.producer()) votes.emplace_back(result.device());
  if (votes.empty()) {
    for (const Value argument : tie.arguments(node))
      for (const Use& use : argument.uses())
        if (const auto wish = use.node ? wanted_device(argument.graph(), use) : std::nullopt)
          votes.push_back(*wish);
  }
  const bool agree = !votes.empty() && std::ranges::count(votes, votes[0]) == std::ssize(votes);
  return agree ? votes[0] : "";
}

class Partitioner {
 public:
  explicit Partitioner(const PassRun& run) : run_(run) {}

  // Returns whether any label changed.
  bool visit(Graph graph) {
    const double least_work = static_cast<double>(run_.options().integer("least_work"));
    const double work_per_element = static_cast<double>(run_.options().integer("work_per_element"));
    for (const Region& region : RegionFinder(run_, graph).find()) {
      if (!region.is_pinned && region.work < least_work + work_per_element * region.traffic) {
        const Node first = region.nodes.front();
        run_.report(cat(region.nodes.size(), " node(s) from ", first.op(), " \"", first.name(),
                        "\" on stay on the host: too little work for a trip to ", region.device));
        continue;
      }
      for (const Node node : region.nodes)
        for (const Value output : node.outputs()) place(output, region.device);
    }
    for (const Node node : graph.nodes())
      if (runs_subgraphs(node) && node.fault().empty()) visit_inside(node);
    return has_changed_;
  }

 private:
  void visit_inside(Node node) {
    for (const Graph subgraph : node.subgraphs()) visit(subgraph);
    for (const Tie& tie : ties_of(node)) {
      const std::string device = device_of(node, tie);
      for (const Value argument : tie.arguments(node)) place(argument, device);
      for (const Value output : tie.outputs(node)) place(output, device);
    }
  }

  void place(Value value, const std::string& device) {
    if (value.device() == device) return;
    Builder::set_device(value, device);
    has_changed_ = true;
  }

  const PassRun& run_;
  bool has_changed_ = false;
};

}  // namespace

void choose_devices(const PassRun& run) {
  run.rewrite("place", run.graph(), [&](Rewriter&) { return Partitioner(run).visit(run.graph()); });
}

}  // namespace graft::partition
