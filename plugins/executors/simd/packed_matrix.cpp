#include "packed_matrix.h"

#include <algorithm>

namespace graft::simd {

int64_t pass_length(int64_t depth) {
  return depth == 0 ? 1 : round_up(divide_up(depth, divide_up(depth, longest_pass)), 48);
}

PackedMatrix::PackedMatrix(int64_t depth, int64_t columns, float* memory)
    : depth_(depth), columns_(columns), memory_(memory) {
  const Target target = current_target();
  int64_t vectors = divide_up(columns, target.lanes);
  for (int64_t left = divide_up(vectors, target.tile_vectors), column = 0; left > 0; --left) {
    const int64_t width = divide_up(vectors, left);
    panels_.push_back({memory + column * depth, column, width * target.lanes});
    column += width * target.lanes;
    vectors -= width;
  }
}

void PackedMatrix::pack(const float* source, int64_t row_stride, int64_t column_stride) const {
  // Strips of rows, so that a row-major source is read in order.
  const int64_t strip = column_stride == 1 ? 16 : depth_;
  for (int64_t row = 0; row < depth_; row += strip) {
    const int64_t height = std::min(strip, depth_ - row);
    for (const Panel& panel : panels_) {
      const float* from = source + row * row_stride + panel.column * column_stride;
      float* to = memory_ + panel.column * depth_ + row * panel.width;
      const int64_t width = std::min(panel.width, columns_ - panel.column);
      if (width < panel.width) std::fill_n(to, height * panel.width, 0.0F);
      if (column_stride == 1) {
        copy_rows(from, row_stride, height, width, to, panel.width);
      } else {
        transpose(from, column_stride, width, height, to, panel.width);
      }
    }
  }
}

void PackedMatrix::pack_by_tap(const float* source, int64_t taps) const {
  const int64_t inputs = depth_ / taps;
  std::vector<float> rows;
  for (const Panel& panel : panels_) {
    const int64_t width = std::min(panel.width, columns_ - panel.column);
    rows.assign(depth_ * panel.width, 0);
    transpose(source + panel.column * depth_, depth_, width, depth_, rows.data(), panel.width);
    for (int64_t tap = 0; tap < taps; ++tap)
      copy_rows(&rows[tap * panel.width], taps * panel.width, inputs, panel.width,
                memory_ + panel.column * depth_ + tap * inputs * panel.width, panel.width);
  }
}

void PackedMatrix::balance(WeightPool& pool) {
  if (pool.pairs_products() && Balance::pays(depth_, columns_))
    balance_ = std::make_shared<Balance>(panels_, depth_, columns_, pass_length(depth_), pool);
}

void PackedMatrix::turn_if_narrow() {
  // Summing a vector's lanes costs as much as several multiplications.
  const int64_t lanes = current_target().lanes;
  if (2 * columns_ * (depth_ / lanes + 6) >= depth_) return;
  const Panel& panel = panels_.front();
  const std::vector<float> rows(panel.data, panel.data + depth_ * panel.width);
  transpose(rows.data(), panel.width, depth_, columns_, memory_, depth_);
  is_turned_ = true;
}

// Only for one that is neither balanced nor turned.
float PackedMatrix::at(int64_t k, int64_t n) const {
  const auto panel = std::partition_point(panels_.begin(), panels_.end(), [&](const Panel& other) {
    return other.column + other.width <= n;
  });
  return panel->data[k * panel->width + n - panel->column];
}

}  // namespace graft::simd
