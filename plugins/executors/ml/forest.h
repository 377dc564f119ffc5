// Trees in the form that runs fastest. A row's features first become keys: unsigned integers in the
// order of the numbers. Then every kind of test is the same step, which needs no branch,
//
//   place = step.next + (keys[step.column] > step.threshold)
//
// and many walks advance side by side, so that each fills the time that the others wait for memory.
#pragma once

#include <bit>

#include "ensemble.h"
#include "ml.h"

namespace graft::ml {

// The number of walks that advance together.
inline constexpr size_t lanes = 16;

template <class Real>
struct Forest {
  using Key = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

  // Of any number but NaN, and never 0 or the largest Key.
  static Key key_of(Real x) {
    constexpr int sign = 8 * sizeof(Key) - 1;
    const auto bits = std::bit_cast<Key>(x + Real{0});  // -0 + 0 is 0.
    return bits ^ (-(bits >> sign) | Key{1} << sign);
  }

  // A feature has two columns if some tests send NaN down and others up. Column 0 is all zeros.
  struct Column {
    uint32_t feature;
    Key if_missing;
  };

  // A leaf reads column 0 and is its own `next`, so a walk stays there whatever the threshold is.
  // That holds the bits of its weight or, if there are `votes`, the place of its first.
  struct Step {
    Key threshold;
    uint32_t column;  // Times `lanes`.
    uint32_t next;
  };

  struct Tree {
    uint32_t root;
    uint32_t depth;
    uint32_t target;  // Of all its leaves, unless there are `votes`.
  };

  struct Vote {
    Real weight;
    uint32_t target : 31;
    bool is_last : 1;
  };

  std::vector<Column> columns;
  std::vector<Step> steps;
  std::vector<Tree> trees;
  std::vector<Vote> votes;
  size_t features = 0;  // The least that an input may have.
  size_t targets = 0;
  Aggregate aggregate = Aggregate::sum;
};

template <class Real>
Forest<Real> build_forest(const Ensemble& ensemble);

// Takes the aggregated scores of one row, and may change them. It runs on any thread.
template <class Real>
using Finish = std::function<void(const Call&, int64_t row, std::span<Real> scores)>;

// Scores the rows of input 0. Trees count in their order, however many rows and threads there are.
template <class Real>
Kernel forest_kernel(Forest<Real> forest, Finish<Real> finish);

}  // namespace graft::ml
