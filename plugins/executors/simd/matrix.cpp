#include "matrix.h"

namespace graft::simd {
namespace {

constexpr int64_t most_block_rows = 256;
constexpr int64_t block_floats = 64 << 10;  // Of the left operand, which stays in the L2 cache.
constexpr size_t block_panels = 8;
constexpr int64_t fewest_paired_rows = 10;  // With fewer, the weights arrive too slowly to matter.

// Blocks of nearly equal height, which is a whole number of register tiles.
int64_t block_height(int64_t rows, int64_t depth) {
  if (rows <= 56) return rows;
  constexpr int64_t unit = 24;
  const int64_t most = std::clamp<int64_t>(block_floats / (depth + 1), 64, most_block_rows - unit);
  return rows <= most ? rows
                      : std::min(rows, round_up(divide_up(rows, divide_up(rows, most)), unit));
}

// A block's left rows for one pass over balanced weights.
class ScaledRows {
 public:
  void replace_rows(ProductBlock& block, const Pass& pass, const Balance& balance) {
    // An odd number of cache lines, so that the rows fall into different sets of the cache.
    const int64_t stride = round_up(pass.length, line_floats) | line_floats;
    const bool wants_pairs = balance.allows_pairs() && pass.covered == pass.length &&
                             block.row_count >= fewest_paired_rows;
    const bool is_in_range =
        scale_left_rows({std::span(block.rows, block.row_count), pass.stretches, pass.depth,
                         pass.length, balance.row_factors(), wants_pairs, items_.data(), stride,
                         terms_.data(), factors_.data()});
    const int64_t count = wants_pairs && is_in_range ? pairs_in(pass.length) : 0;
    pairs_ = {count,
              pass.depth,
              terms_.data(),
              factors_.data(),
              balance.column_terms(pass.index),
              balance.column_factors()};
    rest_ = {3 * count, pass.depth + 3 * count, pass.length - 3 * count};
    for (int64_t r = 0; r < block.row_count; ++r) rows_[r] = &items_[r * stride];
    block.rows = rows_.data();
    block.stretches = count > 0 ? std::span<const Stretch>(&rest_, 1) : pass.gathered;
    block.pairs = &pairs_;
  }

 private:
  static constexpr int64_t capacity = (64 + 28) * (longest_pass + line_floats);

  Pairs pairs_;
  Stretch rest_;
  std::array<const float*, most_block_rows> rows_;
  std::array<float, most_block_rows> terms_, factors_;
  alignas(64) std::array<float, capacity> items_;
};

// Too large for a stack. It has no destructor, so it does not pin the library.
constinit thread_local ScaledRows scaled_rows{};

}  // namespace

Passes::Passes(const std::vector<Stretch>& stretches, int64_t depth) {
  const int64_t length = pass_length(depth);
  for (Stretch rest : stretches) {
    depth_ += rest.length;
    while (rest.length > 0) {
      const int64_t index = rest.depth / length;
      if (passes_.empty() || passes_.back().index != index)
        passes_.push_back({index, index * length, std::min(length, depth - index * length)});
      Pass& pass = passes_.back();
      const int64_t part = std::min(rest.length, pass.depth + length - rest.depth);
      pass.stretches.push_back({rest.offset, rest.depth, part});
      pass.gathered.push_back({rest.depth - pass.depth, rest.depth, part});
      pass.covered += part;
      rest = {rest.offset + part, rest.depth + part, rest.length - part};
    }
  }
  if (passes_.empty()) passes_.emplace_back();
}

void LeftRows::list(int64_t first, std::span<const float*> rows) const {
  first += skipped;
  int64_t x = first, y = 0, image = 0;
  if (first >= width) {
    x = first % width;
    y = first / width % height;
    image = first / width / height;
  }
  for (auto row = rows.begin(); row != rows.end(); x = 0) {
    const float* next = data + image * image_stride + y * line_stride + x * stride;
    const int64_t step = stride;
    for (const auto end = row + std::min(width - x, rows.end() - row); row != end; next += step)
      *row++ = next;
    if (++y < height) continue;
    y = 0;
    ++image;
  }
}

void Product::run_part(const Call& call, int64_t row, int64_t end,
                       std::span<const Panel> panels) const {
  const int64_t height = block_height(end - row, passes.all().front().length);
  // Without a chain to keep in cache, one call does all the panels.
  const bool has_chain = epilogue && epilogue->has_chain();
  const auto run_chain = [&](int64_t first, int64_t count, int64_t from, int64_t to) {
    const int64_t corner = first * output_stride + from;
    epilogue->run_chain(call, output + corner, output_stride, offset + corner, column + from, count,
                        std::min(to, right.columns()) - from);
  };
  std::array<const float*, most_block_rows> pointers;
  for (; row < end; row += height) {
    const int64_t count = std::min(height, end - row);
    left.list(row, std::span(pointers).first(count));
    const Finish moved = finish.at(row * output_stride, 0);
    float* corner = output + row * output_stride;
    for (const Pass& pass : passes.all()) {
      const bool is_last = &pass == &passes.all().back();
      ProductBlock block{pointers.data(),
                         count,
                         pass.stretches,
                         {},
                         corner,
                         output_stride,
                         right.columns(),
                         accumulates || &pass != &passes.all().front(),
                         is_last ? &moved : nullptr};
      if (right.is_turned()) {
        multiply_dots({block.rows, count, pass.stretches, right.data(), right.depth(),
                       right.columns(), corner, output_stride, 1, block.accumulates});
        if (!is_last) continue;
        finish_rows(corner, count, right.columns(), moved);
        if (has_chain) run_chain(row, count, 0, right.columns());
        continue;
      }
      if (right.balance()) scaled_rows.replace_rows(block, pass, *right.balance());
      const size_t group = is_last && has_chain ? block_panels : panels.size();
      for (size_t first = 0; first < panels.size(); first += group) {
        block.panels = panels.subspan(first, std::min(group, panels.size() - first));
        const Panel& following = panels[first + group < panels.size() ? first + group : 0];
        const Pass& coming = &following != panels.data() ? pass
                             : is_last                   ? passes.all().front()
                                                         : *(&pass + 1);
        const bool ends = is_last && &following == panels.data() && row + count == end;
        block.next = ends ? next : following.data + coming.depth * following.width;
        multiply_block(block);
        if (is_last && has_chain)
          run_chain(row, count, block.panels.front().column,
                    block.panels.back().column + block.panels.back().width);
      }
    }
  }
}

void Product::run_shared(const Call& call) const {
  const auto panels = right.panels();
  share_product(call, rows, passes.depth(), right.columns(), std::ssize(panels),
                [&](int64_t row, int64_t end, int64_t first_panel, int64_t end_panel) {
                  run_part(call, row, end, panels.subspan(first_panel, end_panel - first_panel));
                });
}

}  // namespace graft::simd
