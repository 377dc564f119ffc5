#include <cmath>
#include <unordered_map>

#include "forest.h"

namespace graft::ml {
namespace {

template <class Real>
class ForestBuilder {
 public:
  explicit ForestBuilder(const Ensemble& ensemble)
      : ensemble_(ensemble),
        adds_(ensemble.aggregate == Aggregate::sum || ensemble.aggregate == Aggregate::average),
        subtrees_(ensemble.nodes.size()),
        states_(ensemble.nodes.size(), State::waiting) {
    forest_.targets = ensemble.targets;
    forest_.aggregate = ensemble.aggregate;
    forest_.columns.push_back({});
    forest_.steps.reserve(ensemble.nodes.size());
    // For the leaves that change no score.
    forest_.votes.push_back({adds_ ? 0 : std::numeric_limits<Real>::quiet_NaN(), 0, true});
  }

  Forest<Real> build() && {
    bool needs_votes = !adds_;
    for (const uint32_t root : ensemble_.roots) {
      const Subtree tree = translate_from(root);
      needs_votes |= tree.target == many_targets;
      forest_.trees.push_back({place(tree.top), tree.depth, std::max(tree.target, 0) + 0U});
    }
    if (!needs_votes) {
      for (Step& step : forest_.steps)
        if (step.column == 0)
          step.threshold = std::bit_cast<Key>(forest_.votes[step.threshold].weight);
      forest_.votes = decltype(forest_.votes)();
    }
    return std::move(forest_);
  }

 private:
  using Key = typename Forest<Real>::Key;
  using Step = typename Forest<Real>::Step;
  enum class State : uint8_t { waiting, open, done };

  static constexpr int32_t no_target = -1;
  static constexpr int32_t many_targets = -2;

  // Its first step has no place yet. It may get several, which then share all below them.
  struct Subtree {
    Step top{};
    uint32_t depth = 0;
    int32_t target = no_target;
  };

  // The last key whose number is at most, or below, the limit. A float may only lie near it.
  static Key last_up_to(double limit) { return last_key(limit, std::less_equal()); }
  static Key last_below(double limit) { return last_key(limit, std::less()); }
  static Key last_key(double limit, const auto& fits) {
    const auto near = static_cast<Real>(limit);
    return Forest<Real>::key_of(near) - (fits(near, limit) ? 0 : 1);
  }

  // Children first, with a stack of its own, because a tree may be as deep as it is large.
  Subtree translate_from(uint32_t root) {
    for (std::vector pending{root}; !pending.empty();) {
      const uint32_t at = pending.back();
      const Ensemble::Node& node = ensemble_.nodes[at];
      if (states_[at] == State::waiting && node.mode != Mode::leaf) {
        states_[at] = State::open;
        for (const uint32_t child : {node.if_false, node.if_true}) {
          require(states_[child] != State::open, "the nodes of a tree form a cycle");
          pending.push_back(child);
        }
        continue;
      }
      if (std::exchange(states_[at], State::done) != State::done)
        subtrees_[at] = node.mode == Mode::leaf ? translate_leaf(node) : translate_test(node);
      pending.pop_back();
    }
    return subtrees_[root];
  }

  Subtree translate_leaf(const Ensemble::Node& node) {
    Subtree leaf;
    for (const auto& [weight, target] :
         std::span(ensemble_.votes).subspan(node.first, node.count)) {
      if (adds_ && weight == 0) continue;
      const bool is_first = leaf.target == no_target;
      if (is_first) leaf.top.threshold = forest_.votes.size();
      forest_.votes.back().is_last = is_first;
      forest_.votes.push_back({static_cast<Real>(weight), target, true});
      leaf.target = is_first ? static_cast<int32_t>(target) : many_targets;
    }
    return leaf;
  }

  // Finds the keys after which the test's answer changes, and gives its answer for the lowest.
  bool find_bounds(const Ensemble::Node& test) {
    bounds_.clear();
    if (test.mode == Mode::member) {
      const auto listed = std::span(ensemble_.members).subspan(test.first, test.count);
      std::vector members(listed.begin(), listed.end());
      std::ranges::sort(members);
      members.erase(std::unique(members.begin(), members.end()), members.end());
      for (const double member : members)
        bounds_.insert(bounds_.end(), {last_below(member), last_up_to(member)});
      return false;
    }
    if (std::isnan(test.threshold)) return test.mode == Mode::neq;
    if (test.mode != Mode::leq && test.mode != Mode::gt)
      bounds_.push_back(last_below(test.threshold));
    if (test.mode != Mode::lt && test.mode != Mode::gte)
      bounds_.push_back(last_up_to(test.threshold));
    return test.mode == Mode::leq || test.mode == Mode::lt || test.mode == Mode::neq;
  }

  Subtree translate_test(const Ensemble::Node& test) {
    bool at_lowest = find_bounds(test);
    const bool at_highest = at_lowest == (bounds_.size() % 2 == 0);
    const bool if_missing = test.missing_is_true || test.mode == Mode::neq;
    // NaN takes the highest key or the lowest. If neither has its answer, the lowest gets it.
    if (if_missing != at_highest && if_missing != at_lowest) {
      bounds_.insert(bounds_.begin(), 0);
      at_lowest = if_missing;
    }
    const uint32_t column = column_of(test.feature, if_missing == at_highest);
    const Subtree& yes = subtrees_[test.if_true];
    const Subtree& no = subtrees_[test.if_false];
    return at_lowest ? search(column, bounds_, yes, no) : search(column, bounds_, no, yes);
  }

  // Leads to `even` or `odd` by the number of bounds that a key is above.
  Subtree search(uint32_t column, std::span<const Key> bounds, const Subtree& even,
                 const Subtree& odd) {
    if (bounds.empty()) return even;
    const size_t middle = bounds.size() / 2;
    const Subtree low = search(column, bounds.first(middle), even, odd);
    const Subtree high = middle % 2 ? search(column, bounds.subspan(middle + 1), even, odd)
                                    : search(column, bounds.subspan(middle + 1), odd, even);
    const uint32_t next = place(low.top);
    place(high.top);
    return {{bounds[middle], column, next},
            1 + std::max(low.depth, high.depth),
            common_target(low.target, high.target)};
  }

  static int32_t common_target(int32_t a, int32_t b) {
    if (a == no_target) return b;
    return b == no_target || a == b ? a : many_targets;
  }

  uint32_t place(Step step) {
    require(forest_.steps.size() < UINT32_MAX, "the trees are too large");
    const auto at = static_cast<uint32_t>(forest_.steps.size());
    if (step.column == 0) step.next = at;
    forest_.steps.push_back(step);
    return at;
  }

  uint32_t column_of(uint32_t feature, bool missing_is_highest) {
    const auto [found, is_new] =
        columns_.try_emplace(2 * feature + missing_is_highest, forest_.columns.size() * lanes);
    if (is_new) {
      require(forest_.columns.size() < UINT32_MAX / lanes, "the trees test too many features");
      forest_.columns.push_back({feature, missing_is_highest ? ~Key{0} : 0});
      forest_.features = std::max<size_t>(forest_.features, feature + 1);
    }
    return found->second;
  }

  const Ensemble& ensemble_;
  bool adds_;
  Forest<Real> forest_;
  std::vector<Subtree> subtrees_;  // These two by the ensemble's node.
  std::vector<State> states_;
  std::unordered_map<uint32_t, uint32_t> columns_;
  std::vector<Key> bounds_;  // Of the test at hand.
};

}  // namespace

template <class Real>
Forest<Real> build_forest(const Ensemble& ensemble) {
  return ForestBuilder<Real>(ensemble).build();
}

template Forest<float> build_forest(const Ensemble&);
template Forest<double> build_forest(const Ensemble&);

}  // namespace graft::ml
