// no, yes = Switch(x, p); Merge(f(no), g(yes))  =>  If(p, x) graph(a) { g(a) } graph(a) { f(a) }
#include <unordered_set>

#include "common/dataflow.h"
#include "common/liveness.h"
#include "common/patterns.h"

namespace graft {
namespace {

// The nodes that one side of one predicate brings to life, on their way to some Merges.
struct Way {
  Value predicate;
  bool is_true_side = false;
  std::unordered_set<Node> nodes;  // With the Switches.
  std::vector<Value> results;
};

bool are_equal(const Guards& a, const Guards& b) { return a.imply(b) && b.imply(a); }

// The Merges that join the same ways, and what those ways read from outside.
class Conditional {
 public:
  Conditional(Node first, Liveness& liveness) : liveness_(liveness), ways_(first.input_count()) {
    for (const Value input : first.inputs()) guards_.push_back(liveness.of(input));
    std::unordered_set<Node> downstream;
    for (const Node node : first.graph().nodes()) {
      const auto earlier = predecessors(node);
      const bool follows =
          std::ranges::any_of(earlier, [&](Node other) { return downstream.contains(other); });
      if (follows || (node.is("Merge") && join(node))) downstream.insert(node);
    }
  }

  // False unless each way depends on just one side of a predicate more than the others.
  bool trace() {
    return !merges_.empty() && std::ranges::all_of(ways_, [&](Way& way) { return trace(way); });
  }

  void replace(const Rewriter& rewriter) const {
    const Node choice = add_if(rewriter, operands_, 0);
    const Waiters waiters(rewriter.graph());
    for (size_t i = 0; i < merges_.size(); ++i) {
      Builder::set_name(choice.output(i), merges_[i].output().name());
      Rewriter::replace(merges_[i], choice.output(i));
      waiters.redirect(rewriter, merges_[i], choice.output(i));
      if (!merges_[i].output(1)) continue;
      Rewriter::replace(merges_[i].output(1), choice.output(merges_.size() + i));
    }
    for (const Node merge : merges_) Rewriter::erase(merge);
  }

 private:
  bool join(Node merge) {
    const std::vector<Value> inputs = merge.inputs();
    if (inputs.size() != ways_.size() || !merge.fault().empty()) return false;
    std::vector<size_t> order;
    for (const Guards& guards : guards_) {
      const auto input = std::ranges::find_if(
          inputs, [&](Value value) { return value && are_equal(liveness_.of(value), guards); });
      if (input == inputs.end()) return false;
      order.push_back(input - inputs.begin());
    }
    const Ints slots = merge.ints("slots");
    slots_.resize(ways_.size());
    for (size_t i = 0; i < ways_.size(); ++i) {
      ways_[i].results.push_back(inputs[order[i]]);
      slots_[i].push_back(static_cast<int32_t>(slots.empty() ? order[i] : slots[order[i]]));
    }
    merges_.push_back(merge);
    return true;
  }

  bool is_outside(const Guards& guards) const {
    return std::ranges::all_of(guards_, [&](const Guards& way) { return way.imply(guards); });
  }

  bool trace(Way& way) {
    std::vector<Node> pending;
    std::optional<Guards> side;
    const auto read = [&](Value value) {
      if (!value || value.constant()) return true;
      if (is_outside(liveness_.of(value))) {
        if (!std::ranges::contains(operands_, value)) operands_.push_back(value);
        return true;
      }
      const Node node = value.producer();
      pending.push_back(node);
      if (!node.is("Switch")) return !node.has_trait(GRAFT_TRAIT_MAKES_DEAD);
      Value predicate = node.input(1);
      if (is_outside(liveness_.of(predicate))) way.predicate = predicate;
      way.is_true_side = value.index() == 1;
      while (const Value source = forwarded(predicate)) predicate = source;
      Guards guard;
      guard.add(predicate, value.index());
      if (!side) side = guard;
      return side->imply(guard);
    };
    if (!std::ranges::all_of(way.results, read)) return false;
    while (!pending.empty()) {
      const Node node = pending.back();
      pending.pop_back();
      if (!way.nodes.insert(node).second) continue;
      if (!std::ranges::all_of(node.inputs(), read)) return false;
      for (const Node control : node.control_inputs()) {
        if (!is_outside(liveness_.of(control))) {
          pending.push_back(control);
        } else if (!std::ranges::contains(controls_, control)) {
          controls_.push_back(control);
        }
      }
    }
    return way.predicate && !way.predicate.constant();
  }

  // Chooses between way `first` and those after it. `operands` stand for operands_.
  Node add_if(const Builder& builder, const std::vector<Value>& operands, size_t first) const {
    const Way& way = ways_[first];
    Value condition = operands[std::ranges::find(operands_, way.predicate) - operands_.begin()];
    if (!condition.type().has_rank(0))
      condition = builder.add("Reshape", {condition, builder.list(Sizes())});
    NodeSpec spec{.op = "If", .inputs = {condition}, .output_count = 2 * merges_.size()};
    spec.inputs.append_range(operands);
    for (const size_t taken : {first, first + 1}) {
      const Builder branch = builder.subgraph();
      std::vector<Value> arguments = operands;
      for (Value& value : arguments) value = branch.argument(value.type());
      const bool is_one_way = taken == first || taken + 1 == ways_.size();
      for (const Value result : is_one_way ? copy_way(branch, arguments, taken)
                                           : add_if(branch, arguments, taken).outputs())
        branch.result(result);
      spec.subgraphs.push_back(branch.graph());
    }
    if (!way.is_true_side) std::swap(spec.subgraphs[0], spec.subgraphs[1]);
    if (first == 0) spec.control_inputs = controls_;
    return builder.add(spec);
  }

  // Gives the merged values, and then their slots.
  std::vector<Value> copy_way(const Builder& branch, const std::vector<Value>& arguments,
                              size_t index) const {
    std::unordered_map<Value, Value> values;
    for (size_t i = 0; i < arguments.size(); ++i) values[operands_[i]] = arguments[i];
    const auto mapped = [&](Value value) { return values.contains(value) ? values[value] : value; };
    for (const Node node : merges_[0].graph().nodes()) {
      if (!ways_[index].nodes.contains(node)) continue;
      if (node.is("Switch")) {
        for (const Value output : node.outputs()) values[output] = mapped(node.input(0));
        continue;
      }
      NodeSpec spec = branch.spec_of(node);
      spec.control_inputs.clear();
      for (Value& input : spec.inputs) input = mapped(input);
      for (const Value output : branch.add(spec).outputs())
        Builder::copy_labels(node.output(output.index()),
                             values[node.output(output.index())] = output);
    }
    std::vector<Value> results = ways_[index].results;
    for (Value& result : results) result = mapped(result);
    for (const int32_t slot : slots_[index]) results.push_back(branch.scalar(slot));
    return results;
  }

  Liveness& liveness_;
  std::vector<Way> ways_;
  std::vector<Guards> guards_;               // Of each way.
  std::vector<std::vector<int32_t>> slots_;  // Of each way, in each Merge.
  std::vector<Node> merges_;
  std::vector<Value> operands_;
  std::vector<Node> controls_;
};

// An outer conditional cannot be traced while one within it still has its Merges.
bool structure_one(const PassRun& run, Graph graph) {
  Liveness liveness(run.graph());
  for (const Node node : graph.nodes()) {
    if (!node.is("Merge") || node.input_count() < 2) continue;
    Conditional conditional(node, liveness);
    if (conditional.trace() && run.rewrite("Merge", graph, [&](Rewriter& rewriter) {
          conditional.replace(rewriter);
          return true;
        }))
      return true;
  }
  return false;
}

void structure_branches(const PassRun& run) {
  if (!has_dead_values(run.graph())) return;
  for (const Graph graph : inner_graphs_first(run.graph()))
    while (structure_one(run, graph)) {
    }
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts({.name = "structure-branches",
                                      .summary = "Turns Switches and their Merges into Ifs",
                                      .run = graft::structure_branches}));
}
