// Sums over the features of a row, in parts that fill vector registers.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <vector>

#include "common/wide_vectors.h"

namespace graft::ml {

using Floats = std::span<const float>;
using Quad [[gnu::vector_size(16)]] = float;
using Octet [[gnu::vector_size(32)]] = float;

// Each adds one term to a sum, in floats or in vectors of them.
inline constexpr auto add_product = [](auto& sum, const auto& a, const auto& b) { sum += a * b; };
inline constexpr auto add_squared_distance = [](auto& sum, const auto& a, const auto& b) {
  sum += (a - b) * (a - b);
};

template <class Add>
float sum_of(Floats a, const float* b, const Add& add) {
  const auto load = [](const float* from) {
    Quad quad;
    std::memcpy(&quad, from, sizeof(quad));
    return quad;
  };
  Quad sums{};
  size_t i = 0;
  for (; i + 4 <= a.size(); i += 4) add(sums, load(&a[i]), load(b + i));
  float sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
  for (; i < a.size(); ++i) add(sum, a[i], b[i]);
  return sum;
}

inline float dot(Floats a, const float* b) { return sum_of(a, b, add_product); }

// Whole panels of rows lie transposed, so that their sums advance together.
class Matrix {
 public:
  static constexpr size_t overrun = 16;

  Matrix(Floats items, size_t rows) : rows_(rows), width_(rows > 0 ? items.size() / rows : 0) {
    const size_t panels = (rows + panel_rows / 2) / panel_rows;
    paneled_ = std::min(rows, panels * panel_rows);
    panels_.resize(panels * width_);
    for (size_t row = 0; row < paneled_; ++row)
      for (size_t i = 0; i < width_; ++i)
        panels_[row / panel_rows * width_ + i].halves[row % panel_rows / 8][row % 8] =
            items[row * width_ + i];
    const Floats rest = items.subspan(paneled_ * width_);
    rest_.assign(rest.begin(), rest.end());
  }

  size_t size() const { return rows_ * width_; }

  // y[row] = sum_of(x, the row, add). Up to `overrun` floats past the last are overwritten.
  template <class Add>
  void sum_rows(Floats x, float* y, const Add& add) const {
    if (paneled_ > 0) in_wide_vectors([=, this] { sum_panels(x, y, add); });
    for (size_t row = paneled_; row < rows_; ++row)
      y[row] = sum_of(x, &rest_[(row - paneled_) * width_], add);
  }

 private:
  static constexpr size_t panel_rows = 16;
  struct alignas(64) Column {
    std::array<Octet, 2> halves;
  };

  template <class Add>
  void sum_panels(Floats x, float* y, const Add& add) const {
    const Column* column = panels_.data();
    for (size_t row = 0; row < paneled_; row += panel_rows) {
      Octet low{}, high{};
#pragma GCC unroll 2
      for (const float item : x) {
        add(low, item, column->halves[0]);
        add(high, item, column++->halves[1]);
      }
      const Column sums{low, high};
      std::memcpy(y + row, &sums, sizeof(sums));
    }
  }

  size_t rows_;
  size_t width_;
  size_t paneled_;  // The number of rows in panels.
  std::vector<Column> panels_;
  std::vector<float> rest_;
};

}  // namespace graft::ml
