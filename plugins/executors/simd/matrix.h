// Matrix products on a packed right operand: the blocking and the sharing among threads.
#pragma once

#include "epilogue.h"
#include "packed_matrix.h"

namespace graft::simd {

// The part of a product that meets `length` rows of the right operand, from `depth` on.
struct Pass {
  int64_t index, depth, length;
  std::vector<Stretch> stretches;
  std::vector<Stretch> gathered;  // The same, for left rows that are laid out like those rows.
  int64_t covered = 0;            // By the stretches.
};

// The stretches of a product, in passes short enough for a panel to stay in cache.
class Passes {
 public:
  // For a right operand of `depth` rows.
  Passes(const std::vector<Stretch>& stretches, int64_t depth);
  explicit Passes(int64_t depth) : Passes({{0, 0, depth}}, depth) {}

  const std::vector<Pass>& all() const { return passes_; }
  int64_t depth() const { return depth_; }  // Of the stretches together.

 private:
  std::vector<Pass> passes_;
  int64_t depth_ = 0;
};

// The left operand's rows, which for a convolution lie in the lines of images.
struct LeftRows {
  const float* data;
  int64_t stride;
  int64_t width = std::numeric_limits<int64_t>::max();  // Rows in a line.
  int64_t line_stride = 0;
  int64_t height = std::numeric_limits<int64_t>::max();  // Lines in an image.
  int64_t image_stride = 0;
  int64_t skipped = 0;  // Rows before the first.

  void list(int64_t first, std::span<const float*> rows) const;
};

// Calls `part(row, end_row, panel, end_panel)` on all threads. Each reads all of one operand, so it
// is the larger that is split, if it splits evenly.
template <class Part>
void share_product(const Call& call, int64_t rows, int64_t depth, int64_t columns, int64_t panels,
                   const Part& part) {
  const int64_t cost = std::max<int64_t>(rows, 4) * (depth + element_cost) * columns;
  const auto threads = static_cast<int64_t>(call.threads());
  const bool panels_split_well = panels % threads == 0 || panels >= 8 * threads;
  if ((columns > rows && panels_split_well) || rows < 6 * threads) {
    share(call, panels, cost,
          [&](int64_t begin, int64_t end, size_t) { part(0, rows, begin, end); });
  } else {
    share(call, rows, cost,
          [&](int64_t begin, int64_t end, size_t) { part(begin, end, 0, panels); });
  }
}

struct Product {
  LeftRows left;
  int64_t rows;
  const Passes& passes;
  const PackedMatrix& right;
  float* output;
  int64_t output_stride;
  Finish finish{};
  bool accumulates = false;
  // Its chain runs on each finished block. The product's corner is at `offset`, in `column`.
  const Epilogue* epilogue = nullptr;
  int64_t offset = 0, column = 0;
  const float* next = nullptr;  // The weights that will be needed after these.

  void run(const Call& call) const { run_part(call, 0, rows, right.panels()); }
  void run_shared(const Call& call) const;
  void run_part(const Call& call, int64_t row, int64_t end, std::span<const Panel> panels) const;
};

}  // namespace graft::simd
