// %y = If(%c, %x) graph(%a) { return f(%a) }        %no, %yes = Switch(%x, %c)
//                 graph(%a) { return g(%a) }   =>   %y = Merge(f(%yes), g(%no))
//
// The plan for a set of shapes then holds just the branch taken, with its shapes and buffers.
#include <unordered_set>

#include "common/liveness.h"

namespace {

using namespace graft;

constexpr int64_t max_small_count = 64;

bool is_small(Value value) {
  const Dim count = value.type().count();
  return count.is_static() && count.value() <= max_small_count;
}

// Whether the node is cheap enough to run while planning, if its inputs are.
bool is_light(Node node) {
  if (node.is("Switch") || node.is("Merge")) return true;
  return node.fault().empty() && node.has_trait(GRAFT_TRAIT_PURE) && node.subgraphs().empty() &&
         (!node.has_trait(GRAFT_TRAIT_GROWS) || is_small(node.output()));
}

// A subgraph's arguments do not count: a loop's change with each iteration, and a branch's are
// judged once the branch has been flattened itself.
bool is_known_when_planning(Value condition) {
  std::vector<Value> pending{condition};
  std::unordered_set<Value> seen{condition};
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    const Node node = value.producer();
    if (!node) {
      if (!is_small(value) || (value.is_argument() && value.graph().parent())) return false;
    } else if (!node.has_trait(GRAFT_TRAIT_READS_SHAPES)) {
      if (!is_light(node)) return false;
      for (const Value input : node.inputs())
        if (input && seen.insert(input).second) pending.push_back(input);
    }
  }
  return true;
}

// Copies the branches of an If beside it, so that all of one is dead when the other is taken.
class Flattener {
 public:
  Flattener(const PassRun& run, const Rewriter& rewriter, Node node)
      : run_(run), rewriter_(rewriter), node_(node) {}

  // None if a copy could not run as the original does.
  std::optional<std::vector<Value>> copy_branch(bool truth) {
    truth_ = truth;
    pivot_ = {};
    guarded_.clear();
    const Graph branch = node_.subgraph(truth ? 0 : 1);
    for (const Node node : branch.nodes())
      if (!node.fault().empty() || !copy(node)) return std::nullopt;
    std::vector<Value> results = branch.results();
    for (Value& result : results) result = guard(outside(result));
    return results;
  }

 private:
  // A Switch hides contents, so an operand with known contents goes round it.
  Value outside(Value value) {
    if (!value || value.constant()) return value;
    if (!value.is_argument()) return twins_.at(value.producer()).output(value.index());
    const Value operand = node_.input(value.index() + 1);
    return operand.type().constant() || operand.type().elements() ? operand : guard(operand);
  }

  // The same value, but dead unless this branch is taken.
  Value guard(Value value) {
    if (guarded_.contains(value)) return value;
    Node& fork = switches_[value];
    if (!fork) {
      fork = rewriter_.add({.op = "Switch",
                            .inputs = {value, node_.input(0)},
                            .output_count = 2,
                            .control_inputs = node_.control_inputs()});
      for (const Value side : fork.outputs()) Builder::set_placement(side, value.placement());
    }
    return *guarded_.insert(fork.output(truth_ ? 1 : 0)).first;
  }

  // A node that is live exactly when this branch is taken, for others to depend on.
  Node pivot() {
    if (!pivot_) pivot_ = rewriter_.add("Identity", {guard(node_.input(0))}).producer();
    return pivot_;
  }

  bool copy(Node node) {
    NodeSpec spec = rewriter_.spec_of(node);
    for (Value& input : spec.inputs) input = outside(input);
    for (Node& control : spec.control_inputs) control = twins_.at(control);

    // One dead operand does not stop a Merge, nor an If that is flattened in its turn.
    if (node.has_trait(GRAFT_TRAIT_ACCEPTS_DEAD))
      for (Value& input : spec.inputs) input = guard(input);
    if (node.is("If")) spec.inputs[0] = guard(spec.inputs[0]);
    const auto is_guarded = [&](Value input) { return guarded_.contains(input); };
    if (std::ranges::none_of(spec.inputs, is_guarded)) spec.control_inputs.push_back(pivot());

    const Node twin = twins_[node] = rewriter_.add(spec);
    for (const Value output : twin.outputs()) {
      Builder::copy_labels(node.output(output.index()), output);
      guarded_.insert(output);
    }
    return twin.fault().empty() && keeps_layouts(node, twin);
  }

  // With a constant for an operand, an executor may want the node in other layouts than it did.
  bool keeps_layouts(Node node, Node twin) const {
    const NodeLayouts before = run_.executor_layouts(node);
    const NodeLayouts after = run_.executor_layouts(twin);
    const auto agree = [](const std::vector<Placement>& a, const std::vector<Placement>& b) {
      return std::equal(a.begin(), a.end(), b.begin(), std::mem_fn(&Placement::same_bytes));
    };
    return agree(before.inputs, after.inputs) && agree(before.outputs, after.outputs);
  }

  const PassRun& run_;
  const Rewriter& rewriter_;
  Node node_;
  std::unordered_map<Node, Node> twins_;
  std::unordered_map<Value, Node> switches_;  // By their data; the branches share them.

  // Of the branch at hand:
  bool truth_ = false;
  Node pivot_;
  std::unordered_set<Value> guarded_;
};

// The Switches die with the condition, but not with an operand that their branch leaves unread.
bool suits_switch(Node node, Liveness& liveness) {
  const Value condition = node.input(0);
  const Guards guards = liveness.of(condition);
  return condition.dtype() == DType::boolean && condition.type().has_rank(0) &&
         std::ranges::all_of(node.inputs(),
                             [&](Value input) { return guards.imply(liveness.of(input)); });
}

bool flatten(const PassRun& run, const Rewriter& rewriter, Liveness& liveness, Node node) {
  if (!is_known_when_planning(node.input(0)) || !suits_switch(node, liveness)) return false;
  Flattener flattener(run, rewriter, node);
  const auto if_true = flattener.copy_branch(true);
  const auto if_false = flattener.copy_branch(false);
  if (!if_true || !if_false) return false;

  for (const Value output : node.outputs()) {
    const size_t index = output.index();
    const Value merged = rewriter.add("Merge", {(*if_true)[index], (*if_false)[index]});
    Builder::copy_labels(output, merged);
    Rewriter::replace(output, merged);
  }
  return true;
}

void flatten_branches(const PassRun& run) {
  Liveness liveness;
  run.apply({{"If", [&](Rewriter& rewriter, Node node) {
                return flatten(run, rewriter, liveness, node);
              }}});
}

}  // namespace

GRAFT_PLUGIN(registry) {
  registry.add(Pass{.name = "flatten-branches",
                    .summary = "Turns an If that the plan can resolve into Switch and Merge",
                    .run = flatten_branches,
                    .needs = {"edges-agree"}});
}
