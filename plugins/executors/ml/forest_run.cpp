// With many rows, the lanes are rows: a block of them goes through one tree after another, so that
// a tree stays in the cache while it is used. With few rows, the lanes are trees.
#include <cmath>

#include "forest.h"

namespace graft::ml {
namespace {

constexpr int64_t least_rows_as_lanes = lanes * 3 / 4;

// A block's keys stay in the first cache, unless the forest is too large for the second. Then it
// pays more to fetch each tree less often.
constexpr size_t large_forest_bytes = size_t{512} << 10;
constexpr size_t small_block_bytes = size_t{16} << 10;
constexpr size_t large_block_bytes = size_t{256} << 10;

constexpr size_t groups_for(size_t count, size_t size = lanes) { return (count + size - 1) / size; }

template <class Real>
class Scorer {
 public:
  Scorer(const Forest<Real>& forest, const Finish<Real>& finish, const Preparation& op)
      : forest_(forest),
        finish_(finish),
        key_count_(forest.columns.size() * lanes),
        score_count_(forest.targets * lanes) {
    const int64_t features = op.input(0).dim(-1);
    require(std::cmp_greater_equal(features, forest.features), "its input has ", features,
            " features; the trees need ", forest.features);
    for (const Tree& tree : forest.trees) {
      depth_ = std::max(depth_, tree.depth);
      cost_ += tree.depth + 1;
    }
    const int64_t rows = row_count(op.input(0));
    if (rows >= least_rows_as_lanes) {
      const bool is_large = forest.steps.size() * sizeof(Step) > large_forest_bytes;
      const size_t most = groups_for(is_large ? large_block_bytes : small_block_bytes,
                                     (key_count_ + score_count_) * sizeof(Key));
      blocks_ = groups_for(groups_for(groups_for(rows), most), op.threads()) * op.threads();
      groups_ = groups_for(groups_for(rows), blocks_);
    }
    const size_t leaf_count = blocks_ > 0 ? 0 : groups_for(forest.trees.size()) * lanes;
    room_ = groups_ * (key_count_ + score_count_) + score_count_ + leaf_count;
    op.need_scratch((blocks_ > 0 ? op.threads() : 1) * room_ * sizeof(Key));
  }

  void operator()(const Call& call) const {
    const Rows<Real> x(call.input(0));
    if (blocks_ == 0) {
      for (int64_t row = 0; row < x.count(); ++row) score_row(call, x[row], row);
      return;
    }
    const auto size = static_cast<int64_t>(groups_ * lanes);
    for_each_item(
        call, static_cast<int64_t>(blocks_), size * cost_, [&](int64_t block, size_t worker) {
          const int64_t first = block * size;
          if (first < x.count())
            score_block(call, x, first, std::min(size, x.count() - first), room_of(call, worker));
        });
  }

 private:
  using Key = typename Forest<Real>::Key;
  using Step = typename Forest<Real>::Step;
  using Tree = typename Forest<Real>::Tree;
  using Places = std::array<uint32_t, lanes>;

  // One worker's scratch. Keys lie as [group][column][lane], and sums as [group][target][lane].
  struct Room {
    Key* keys;
    Real* sums;
    std::span<Real> scores;  // Of one row.
    Key* leaves;             // Of one row, by tree.
  };

  Room room_of(const Call& call, size_t worker) const {
    const size_t keys = worker * room_;
    const size_t sums = keys + groups_ * key_count_;
    const size_t scores = sums + groups_ * score_count_;
    return {call.scratch<Key>() + keys,
            call.scratch<Real>() + sums,
            {call.scratch<Real>() + scores, forest_.targets},
            call.scratch<Key>() + scores + score_count_};
  }

  void write_keys(std::span<const Real> row, Key* lane) const {
    *lane = 0;
    for (const auto& [feature, if_missing] : std::span(forest_.columns).subspan(1)) {
      const Real x = row[feature];
      *(lane += lanes) = std::isnan(x) ? if_missing : Forest<Real>::key_of(x);
    }
  }

  // Walks each lane down from its place, and gives what its leaf holds. Lane i reads the keys from
  // `i * stride` on.
  template <size_t stride>
  [[gnu::always_inline]] void descend(Places places, uint32_t depth, const Key* keys,
                                      Key* leaves) const {
    const Step* steps = forest_.steps.data();
    for (uint32_t moving = 1; depth > 0 && moving != 0; --depth) {
      moving = 0;
#pragma GCC unroll 16
      for (size_t lane = 0; lane < lanes; ++lane) {
        const Step& step = steps[places[lane]];
        moving |= step.column;
        places[lane] = step.next + (keys[step.column + lane * stride] > step.threshold);
      }
    }
#pragma GCC unroll 16
    for (size_t lane = 0; lane < lanes; ++lane) leaves[lane] = steps[places[lane]].threshold;
  }

  // NaN stands for no vote yet, and fmin and fmax pass over it.
  Real first_sum() const { return forest_.votes.empty() ? 0 : forest_.votes.front().weight; }

  void count_votes(Key leaf, Real* lane) const {
    for (const auto* vote = &forest_.votes[leaf];; ++vote) {
      Real& sum = lane[vote->target * lanes];
      switch (forest_.aggregate) {
        case Aggregate::min: sum = std::fmin(sum, vote->weight); break;
        case Aggregate::max: sum = std::fmax(sum, vote->weight); break;
        default: sum += vote->weight;
      }
      if (vote->is_last) return;
    }
  }

  void finish_row(const Call& call, int64_t row, const Real* lane, std::span<Real> scores) const {
    for (size_t i = 0; i < scores.size(); ++i) {
      Real score = lane[i * lanes];
      if (forest_.aggregate == Aggregate::average) score /= static_cast<Real>(forest_.trees.size());
      scores[i] = std::isnan(score) && std::isnan(first_sum()) ? 0 : score;
    }
    finish_(call, row, scores);
  }

  void score_block(const Call& call, const Rows<Real>& x, int64_t first, size_t rows,
                   const Room& room) const {
    const size_t groups = groups_for(rows);
    for (size_t i = 0; i < groups * lanes; ++i)  // The last row fills the lanes that are left.
      write_keys(x[first + std::min(i, rows - 1)], room.keys + i / lanes * key_count_ + i % lanes);
    std::fill_n(room.sums, groups * score_count_, first_sum());

    for (const Tree& tree : forest_.trees) {
      Places roots;
      roots.fill(tree.root);
      for (size_t group = 0; group < groups; ++group) {
        std::array<Key, lanes> leaves;
        descend<1>(roots, tree.depth, room.keys + group * key_count_, leaves.data());
        Real* sums = room.sums + group * score_count_;
        if (forest_.votes.empty()) {
          sums += tree.target * lanes;
          for (size_t lane = 0; lane < lanes; ++lane)
            sums[lane] += std::bit_cast<Real>(leaves[lane]);
        } else {
          for (size_t lane = 0; lane < lanes; ++lane) count_votes(leaves[lane], sums + lane);
        }
      }
    }
    for (size_t i = 0; i < rows; ++i)
      finish_row(call, first + i, room.sums + i / lanes * score_count_ + i % lanes, room.scores);
  }

  void score_row(const Call& call, std::span<const Real> x, int64_t row) const {
    const Room room = room_of(call, 0);
    const std::vector<Tree>& trees = forest_.trees;
    write_keys(x, room.keys);
    for_each_item(call, groups_for(trees.size()), lanes * depth_, [&](size_t group, size_t) {
      Places roots;
      uint32_t depth = 0;
      for (size_t lane = 0; lane < lanes; ++lane) {
        const Tree& tree = trees[std::min(group * lanes + lane, trees.size() - 1)];
        roots[lane] = tree.root;
        depth = std::max(depth, tree.depth);
      }
      descend<0>(roots, depth, room.keys, room.leaves + group * lanes);
    });

    for (size_t i = 0; i < score_count_; i += lanes) room.sums[i] = first_sum();
    if (!forest_.votes.empty()) {
      for (size_t i = 0; i < trees.size(); ++i) count_votes(room.leaves[i], room.sums);
    } else {
      for (size_t i = 0; i < trees.size(); ++i)
        room.sums[trees[i].target * lanes] += std::bit_cast<Real>(room.leaves[i]);
    }
    finish_row(call, row, room.sums, room.scores);
  }

  const Forest<Real>& forest_;
  const Finish<Real>& finish_;
  size_t key_count_;  // These two of one group of lanes.
  size_t score_count_;
  uint32_t depth_ = 0;
  size_t cost_ = 0;    // Of one row.
  size_t blocks_ = 0;  // None where the lanes are trees.
  size_t groups_ = 1;  // In a block.
  size_t room_;        // In keys, which are as wide as sums.
};

}  // namespace

template <class Real>
Kernel forest_kernel(Forest<Real> forest, Finish<Real> finish) {
  return {[forest = std::move(forest), finish = std::move(finish)](const Preparation& op) {
    op.run(Scorer<Real>(forest, finish, op));
  }};
}

template Kernel forest_kernel(Forest<float>, Finish<float>);
template Kernel forest_kernel(Forest<double>, Finish<double>);

}  // namespace graft::ml
