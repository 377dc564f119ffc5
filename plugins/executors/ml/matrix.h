// Sums over the features of a row, in parts that fill vector registers.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <span>
#include <vector>

namespace graft::ml {

using Floats = std::span<const float>;
using Quad [[gnu::vector_size(16)]] = float;

// The sum of term(a[i], b[i]). `term` takes floats or Quads.
template <class Term>
float sum_of(Floats a, const float* b, const Term& term) {
  const auto load = [](const float* from) {
    Quad quad;
    std::memcpy(&quad, from, sizeof(quad));
    return quad;
  };
  Quad sums{};
  size_t i = 0;
  for (; i + 4 <= a.size(); i += 4) sums += term(load(&a[i]), load(b + i));
  float sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
  for (; i < a.size(); ++i) sum += term(a[i], b[i]);
  return sum;
}

inline float dot(Floats a, const float* b) { return sum_of(a, b, std::multiplies()); }

// Whole panels of rows lie transposed, so that their sums advance together.
class Matrix {
 public:
  Matrix(Floats items, size_t rows) : rows_(rows), width_(rows > 0 ? items.size() / rows : 0) {
    const size_t panels = (rows + panel_rows / 2) / panel_rows;
    paneled_ = std::min(rows, panels * panel_rows);
    panels_.resize(panels * width_);
    for (size_t row = 0; row < paneled_; ++row)
      for (size_t i = 0; i < width_; ++i)
        panels_[row / panel_rows * width_ + i][row % panel_rows / 4][row % 4] =
            items[row * width_ + i];
    const Floats rest = items.subspan(paneled_ * width_);
    rest_.assign(rest.begin(), rest.end());
  }

  size_t size() const { return rows_ * width_; }

  // y[row] = sum_of(x, the row, term)
  template <class Term>
  void sum_rows(Floats x, float* y, const Term& term) const {
    const Column* column = panels_.data();
    for (size_t row = 0; row < paneled_; row += panel_rows) {
      Column sums{};
      for (const float item : x) {
#pragma GCC unroll 4
        for (size_t i = 0; i < sums.size(); ++i) sums[i] += term(item, (*column)[i]);
        ++column;
      }
      const Column results = sums;  // Its address would keep `sums` out of the registers.
      std::memcpy(y + row, results.data(), std::min(panel_rows, paneled_ - row) * sizeof(float));
    }
    for (size_t row = paneled_; row < rows_; ++row)
      y[row] = sum_of(x, &rest_[(row - paneled_) * width_], term);
  }

 private:
  static constexpr size_t panel_rows = 16;
  using Column = std::array<Quad, panel_rows / 4>;

  size_t rows_;
  size_t width_;
  size_t paneled_;  // The number of rows in panels.
  std::vector<Column> panels_;
  std::vector<float> rest_;
};

}  // namespace graft::ml
