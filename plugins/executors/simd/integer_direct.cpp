// A product of bytes that reads each output's window where it lies.
#include <bit>

#include "integer_method.h"
#include "matrix.h"

namespace graft::simd {
namespace {

constexpr int64_t most_block_rows = 72;  // Their sums stay in the first cache.

// The filter as one matrix for each group. Its depth is cut into stretches: the taps, or the rows
// of taps, each padded with zeros to whole quads.
class PackedBytes {
 public:
  PackedBytes(const ByteFilter& filter, WeightPool& pool)
      : columns(filter.outputs / filter.groups),
        stretch_taps(filter.has_dense_rows ? filter.kernel.back() : 1),
        stretches(filter.taps / stretch_taps),
        used_length(stretch_taps * filter.inputs),
        length(round_up(used_length, quad)) {
    const int64_t lanes = current_target().lanes;
    const int64_t widest = byte_panel_vectors() * lanes;
    for (int64_t group = 0; group < filter.groups; ++group) {
      std::vector<BytePanel>& panels = groups.emplace_back();
      const int64_t count = divide_up(columns, widest);
      for (int64_t column = 0; column < columns; column += panels.back().width) {
        const int64_t width =
            round_up(divide_up(columns - column, count - std::ssize(panels)), lanes);
        const int64_t first = group * columns + column;
        const auto zero_points =
            std::span(filter.zero_points).subspan(first, std::min(width, columns - column));
        panels.push_back(pack(filter, pool, column, width, zero_points,
                              [&](int64_t c, int64_t input, int64_t tap) {
                                return filter.at(first + c, input, tap);
                              }));
      }
    }
    if (std::ranges::any_of(filter.zero_points, [](int32_t zero) { return zero != 0; }))
      ones = pack(filter, pool, 0, lanes, std::array{0},
                  [](int64_t, int64_t, int64_t) { return int8_t{1}; });
  }

  int64_t columns, stretch_taps, stretches, used_length, length;
  std::vector<std::vector<BytePanel>> groups;
  std::optional<BytePanel> ones;  // For the rows' totals, where they are needed.

 private:
  template <class Weight>
  BytePanel pack(const ByteFilter& filter, WeightPool& pool, int64_t column, int64_t width,
                 std::span<const int32_t> zero_points, const Weight& weight) {
    const int64_t words = stretches * length / quad * width;
    float* memory = memory_.emplace_back(pool.allocate(2 * width + words)).get();
    auto* totals = reinterpret_cast<int32_t*>(memory);
    auto* data = reinterpret_cast<int8_t*>(memory + 2 * width);
    std::ranges::copy(zero_points, totals + width);
    for (int64_t tap = 0; tap < filter.taps; ++tap) {
      int64_t k = tap / stretch_taps * length + tap % stretch_taps * filter.inputs;
      for (int64_t input = 0; input < filter.inputs; ++input, ++k) {
        int8_t* row = data + k / quad * quad * width + k % quad;
        for (int64_t c = 0; c < std::ssize(zero_points); ++c)
          totals[c] += row[c * quad] = weight(c, input, tap);
      }
    }
    return {data, column, width, totals, totals + width};
  }

  std::vector<Floats> memory_;
};

int64_t covered_length(const WindowAxis& axis) {
  return (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
}

class DirectBytes {
 public:
  DirectBytes(const PackedBytes& weights, const Geometry& geometry, bool flips_input)
      : weights_(weights), geometry_(geometry), image_(geometry.input) {
    const auto& [from, to, y, x] = geometry;
    // A padded stretch reads beyond its window, and so beyond the input.
    copies_ = flips_input || weights.length > weights.used_length || y.pad_begin > 0 ||
              x.pad_begin > 0 || covered_length(y) > from.height || covered_length(x) > from.width;
    if (copies_) {
      image_.height = covered_length(y);
      image_.width = covered_length(x);
      scratch_bytes_ =
          product(Sizes{from.batch, image_.height, image_.width, from.channels}) + quad;
    }
    for (int64_t tap = 0; tap < y.kernel * x.kernel; tap += weights.stretch_taps)
      offsets_.push_back(tap / x.kernel * y.dilation * image_.row_size() +
                         tap % x.kernel * x.dilation * from.channels);
  }

  int64_t scratch_bytes() const { return scratch_bytes_; }

  void operator()(IntegerRun run) const {
    if (copies_) run.input = pad(run);
    const int64_t rows = geometry_.output.batch * geometry_.output.pixels();
    const int64_t quads = std::ssize(weights_.groups) * weights_.stretches * weights_.length / quad;
    share_product(run.call, rows, quads, weights_.columns, std::ssize(weights_.groups[0]),
                  [&](auto... range) { run_part(run, range...); });
  }

 private:
  // Copies the input as unsigned levels, within a border of zero points.
  const uint8_t* pad(const IntegerRun& run) const {
    const Image& from = geometry_.input;
    const int64_t left = std::min(geometry_.x.pad_begin, image_.width) * from.channels;
    const int64_t copied = std::min(from.row_size(), image_.row_size() - left);
    const auto border = static_cast<uint8_t>(run.grid.zero_point);
    auto* padded = run.call.scratch<uint8_t>();
    share(run.call, from.batch * image_.height, scratch_bytes_ * element_cost / quad,
          [&](int64_t row, int64_t end, size_t) {
            for (; row < end; ++row) {
              uint8_t* to = padded + row * image_.row_size();
              uint8_t* const row_end = to + image_.row_size();
              const int64_t y = row % image_.height - geometry_.y.pad_begin;
              if (y >= 0 && y < from.height) {
                to = std::fill_n(to, left, border);
                flip_bytes(run.input + row / image_.height * from.size() + y * from.row_size(),
                           copied, run.grid.flip, to);
                to += copied;
              }
              std::fill(to, row_end, border);
            }
          });
    return padded;
  }

  void list_windows(const uint8_t* input, int64_t first, std::span<const uint8_t*> windows) const {
    const Image& to = geometry_.output;
    const int64_t step = geometry_.x.stride * image_.channels;
    int64_t line = first / to.width;
    auto window = windows.begin();
    for (int64_t x = first % to.width; window != windows.end(); x = 0, ++line) {
      const uint8_t* start = input + line / to.height * image_.size() +
                             line % to.height * geometry_.y.stride * image_.row_size();
      for (; x < to.width && window != windows.end(); ++x) *window++ = start + x * step;
    }
  }

  void run_part(const IntegerRun& run, int64_t row, int64_t end, int64_t first_panel,
                int64_t end_panel) const {
    std::array<const uint8_t*, most_block_rows> windows;
    std::array<int32_t, most_block_rows> row_totals;
    alignas(64) std::array<float, most_block_rows * widest_byte_panel> sums;
    const int64_t groups = std::ssize(weights_.groups);
    const int64_t height =
        round_up(divide_up(end - row, divide_up(end - row, most_block_rows)), 12);
    for (; row < end; row += height) {
      const int64_t count = std::min(height, end - row);
      for (int64_t group = 0; group < groups; ++group) {
        list_windows(run.input + group * image_.channels / groups, row,
                     std::span(windows).first(count));
        ByteBlock block{windows.data(), count, offsets_, weights_.length, run.grid.zero_point};
        if (weights_.ones) {
          multiply_bytes(block, *weights_.ones, sums.data());
          for (int64_t r = 0; r < count; ++r)
            row_totals[r] = std::bit_cast<int32_t>(sums[r * weights_.ones->width]);
          block.row_totals = row_totals.data();
        }
        block.gives_floats = run.epilogue.takes_floats();
        for (int64_t i = first_panel; i < end_panel; ++i) {
          const BytePanel& panel = weights_.groups[group][i];
          multiply_bytes(block, panel, sums.data());
          run.epilogue.run(run.call, {sums.data(), panel.width, row, count,
                                      group * weights_.columns + panel.column,
                                      std::min(panel.width, weights_.columns - panel.column)});
        }
      }
    }
  }

  const PackedBytes& weights_;
  Geometry geometry_;
  Image image_;  // The one that the product reads.
  bool copies_;
  int64_t scratch_bytes_ = 0;
  std::vector<int64_t> offsets_;
};

}  // namespace

IntegerMethod direct_integer_method(const ByteFilter& filter, bool flips_input, WeightPool& pool) {
  return [weights = PackedBytes(filter, pool), flips_input](const Geometry& geometry,
                                                            const Preparation& preparation) {
    DirectBytes plan(weights, geometry, flips_input);
    preparation.need_scratch(plan.scratch_bytes());
    return plan;
  };
}

}  // namespace graft::simd
