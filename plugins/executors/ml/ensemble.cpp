#include "ensemble.h"

#include <cmath>
#include <map>

#include "lists.h"

namespace graft::ml {
namespace {

constexpr int64_t max_count = INT32_MAX;

uint32_t checked(int64_t index, size_t count, const char* what) {
  require(index >= 0 && std::cmp_less(index, count), what, ' ', index, " is out of range");
  return static_cast<uint32_t>(index);
}

template <class Items>
Items sized(Items items, size_t count, std::string_view name) {
  require(items.size() == count, name, " has ", items.size(), " items and needs ", count);
  return items;
}

Ints ints_of(Node node, const std::string& name) {
  const List list(node, {name.c_str()});
  if (list.size() == 0) return {};
  require(list.dtype() == DType::i64, name, " must be integers");
  return Tensor(&list.tensor()).span<const int64_t>();
}

Ints ints_of(Node node, const std::string& name, size_t count) {
  return sized(ints_of(node, name), count, name);
}

std::vector<double> reals_of(Node node, const std::string& name, size_t count) {
  return sized(List(node, {name.c_str(), cat(name, "_as_tensor").c_str()}).reals(), count, name);
}

// With what the encodings have in common.
Ensemble start_ensemble(Node node, const char* thresholds_name, size_t targets) {
  const Ints features = ints_of(node, "nodes_featureids");
  const size_t count = checked(std::ssize(features), max_count, "the number of nodes");
  const std::vector<double> thresholds = reals_of(node, thresholds_name, count);
  const Ints missing = ints_of(node, "nodes_missing_value_tracks_true");
  if (!missing.empty()) sized(missing, count, "nodes_missing_value_tracks_true");

  Ensemble ensemble{.targets = targets};
  ensemble.nodes.reserve(count);
  for (size_t i = 0; i < count; ++i)
    ensemble.nodes.push_back(
        {.threshold = thresholds[i], .missing_is_true = !missing.empty() && missing[i] != 0});
  return ensemble;
}

Mode mode_named(std::string_view name) {
  static constexpr std::array<std::string_view, 6> tests{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                         "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  if (name == "LEAF") return Mode::leaf;
  const auto* found = std::ranges::find(tests, name);
  require(found != tests.end(), "a node has the mode \"", name, '"');
  return static_cast<Mode>(found - tests.begin());
}

// Finds a node by its tree's id and its own. The first node of a tree is its root.
class NodeIds {
 public:
  NodeIds(Ints trees, Ints ids) : trees_(trees), ids_(ids), places_(ids.size(), none) {
    for (uint32_t i = 0; i < ids.size(); ++i) {
      if (i == 0 || trees[i] != trees[i - 1]) {
        const auto [root, is_new] = root_by_tree_.emplace(trees[i], i);
        if (is_new) roots_.push_back(i);
        root_ = root->second;
      }
      if (const uint64_t slot = slot_of(ids[i]); slot < places_.size() && places_[slot] == none) {
        places_[slot] = i;
      } else {
        irregular_.emplace(std::pair(trees[i], ids[i]), i);
      }
    }
  }

  const std::vector<uint32_t>& roots() const { return roots_; }

  uint32_t find(int64_t tree, int64_t id) {
    if (ids_.empty() || trees_[root_] != tree) {
      const auto root = root_by_tree_.find(tree);
      require(root != root_by_tree_.end(), "there is no tree ", tree);
      root_ = root->second;
    }
    const uint32_t guess = slot_of(id) < places_.size() ? places_[slot_of(id)] : none;
    if (guess != none && ids_[guess] == id && trees_[guess] == tree) return guess;
    const auto found = irregular_.find({tree, id});
    require(found != irregular_.end(), "tree ", tree, " has no node ", id);
    return found->second;
  }

 private:
  static constexpr uint32_t none = UINT32_MAX;

  // Exporters list a tree's nodes together and number them from 0, so each has a slot to itself.
  uint64_t slot_of(int64_t id) const { return root_ + static_cast<uint64_t>(id); }

  Ints trees_, ids_;
  std::vector<uint32_t> places_;  // By slot.
  std::vector<uint32_t> roots_;
  std::map<int64_t, uint32_t> root_by_tree_;
  std::map<std::pair<int64_t, int64_t>, uint32_t> irregular_;
  uint32_t root_ = 0;  // Of the tree last asked about.
};

// Sorts the votes by their leaves.
void read_votes(Node node, std::string_view prefix, NodeIds& ids, Ensemble& ensemble) {
  const Ints targets = ints_of(node, cat(prefix, "_ids"));
  const size_t count = checked(std::ssize(targets), max_count, "the number of weights");
  const Ints trees = ints_of(node, cat(prefix, "_treeids"), count);
  const Ints leaves = ints_of(node, cat(prefix, "_nodeids"), count);
  const std::vector<double> weights = reals_of(node, cat(prefix, "_weights"), count);

  for (size_t i = 0; i < count; ++i) ++ensemble.nodes[ids.find(trees[i], leaves[i])].count;
  uint32_t total = 0;
  for (Ensemble::Node& leaf : ensemble.nodes)
    leaf.first = std::exchange(total, total + std::exchange(leaf.count, 0));
  ensemble.votes.resize(count);
  for (size_t i = 0; i < count; ++i) {
    Ensemble::Node& leaf = ensemble.nodes[ids.find(trees[i], leaves[i])];
    ensemble.votes[leaf.first + leaf.count++] = {weights[i],
                                                 checked(targets[i], ensemble.targets, "target")};
  }
}

}  // namespace

Ensemble read_by_ids(Node node, std::string_view prefix, size_t targets) {
  Ensemble ensemble = start_ensemble(node, "nodes_values", targets);
  const size_t count = ensemble.nodes.size();
  const Ints features = ints_of(node, "nodes_featureids");
  const Ints trees = ints_of(node, "nodes_treeids", count);
  const Ints if_true = ints_of(node, "nodes_truenodeids", count);
  const Ints if_false = ints_of(node, "nodes_falsenodeids", count);
  const List names(node, {"nodes_modes"});
  require(std::cmp_equal(names.size(), count) && (count == 0 || names.dtype() == DType::string),
          "nodes_modes must be ", count, " strings");

  NodeIds ids(trees, ints_of(node, "nodes_nodeids", count));
  for (uint32_t i = 0; i < count; ++i) {
    Ensemble::Node& test = ensemble.nodes[i];
    test.mode = mode_named(text_at(Tensor(&names.tensor()), i));
    if (test.mode == Mode::leaf) continue;
    test.feature = checked(features[i], max_count, "feature");
    test.if_true = ids.find(trees[i], if_true[i]);
    test.if_false = ids.find(trees[i], if_false[i]);
  }
  ensemble.roots = ids.roots();
  read_votes(node, prefix, ids, ensemble);
  return ensemble;
}

// The leaves come after the tests.
Ensemble read_by_places(Node node, size_t targets) {
  Ensemble ensemble = start_ensemble(node, "nodes_splits", targets);
  const size_t count = ensemble.nodes.size();
  const Ints leaf_targets = ints_of(node, "leaf_targetids");
  const uint32_t leaves = checked(std::ssize(leaf_targets), max_count, "the number of leaves");
  const std::vector<double> weights = reals_of(node, "leaf_weights", leaves);
  for (uint32_t i = 0; i < leaves; ++i) {
    ensemble.nodes.push_back({.first = i, .count = 1});
    ensemble.votes.push_back({weights[i], checked(leaf_targets[i], targets, "target")});
  }

  const auto link = [&](const char* side, uint32_t Ensemble::Node::* child) {
    const Ints places = ints_of(node, cat("nodes_", side, "nodeids"), count);
    const Ints is_leaf = ints_of(node, cat("nodes_", side, "leafs"), count);
    for (size_t i = 0; i < count; ++i)
      ensemble.nodes[i].*child = is_leaf[i] ? count + checked(places[i], leaves, "leaf")
                                            : checked(places[i], count, "node");
  };
  link("true", &Ensemble::Node::if_true);
  link("false", &Ensemble::Node::if_false);

  const Ints features = ints_of(node, "nodes_featureids");
  const auto modes = sized(List(node, {"nodes_modes"}).integers(), count, "nodes_modes");
  const std::vector<double>& members = ensemble.members = List(node, {"membership_values"}).reals();
  checked(std::ssize(members), max_count, "the number of members");
  size_t next = 0;
  for (size_t i = 0; i < count; ++i) {
    Ensemble::Node& test = ensemble.nodes[i];
    test.feature = checked(features[i], max_count, "feature");
    test.mode = static_cast<Mode>(checked(modes[i], static_cast<size_t>(Mode::leaf), "mode"));
    if (test.mode != Mode::member) continue;
    require(next < members.size(), "membership_values has too few sets");
    test.first = next;
    for (; next < members.size() && !std::isnan(members[next]); ++next) ++test.count;
    ++next;
  }
  for (const int64_t root : ints_of(node, "tree_roots"))
    ensemble.roots.push_back(checked(root, count, "root"));
  return ensemble;
}

}  // namespace graft::ml
