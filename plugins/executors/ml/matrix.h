// Sums over the features of a row, in parts that fill vector registers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <vector>

#include "common/wide_vectors.h"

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
  static constexpr size_t panel_rows = 16;
  enum class Term : uint8_t { product, squared_difference };

  Matrix(Floats items, size_t rows, Term term = Term::product)
      : rows_(rows), width_(rows > 0 ? items.size() / rows : 0), term_(term) {
    const size_t panels = (rows + panel_rows / 2) / panel_rows;
    paneled_ = std::min(rows, panels * panel_rows);
    panels_.resize(panels * width_);
    for (size_t row = 0; row < paneled_; ++row)
      for (size_t i = 0; i < width_; ++i)
        panels_[row / panel_rows * width_ + i][row % panel_rows] = items[row * width_ + i];
    const Floats rest = items.subspan(paneled_ * width_);
    rest_.assign(rest.begin(), rest.end());
  }

  size_t size() const { return rows_ * width_; }

  // y[i * stride + row] = the sum of the terms of that row and input i, for `count` inputs in `x`.
  // It overwrites y up to a whole panel.
  void sum_rows(const float* x, size_t count, float* y, size_t stride) const {
    if (term_ == Term::product) return sum_terms(x, count, y, stride, std::multiplies());
    sum_terms(x, count, y, stride, [](auto a, auto b) { return (a - b) * (a - b); });
  }

 private:
  static constexpr size_t tile = 4;  // So many inputs share each load of a panel.
  using Column = std::array<float, panel_rows>;

  void sum_terms(const float* x, size_t count, float* y, size_t stride, auto term) const {
    for (size_t i = 0; paneled_ > 0 && i < count; i += tile)
      in_wide_vectors([=, this, from = x + i * width_, to = y + i * stride] {
        if (i + tile <= count) return sum_panels<tile>(from, to, stride, term);
        for (size_t n = 0; i + n < count; ++n)
          sum_panels<1>(from + n * width_, to + n * stride, 0, term);
      });
    for (size_t row = paneled_; row < rows_; ++row)
      for (size_t i = 0; i < count; ++i)
        y[i * stride + row] =
            sum_of({x + i * width_, width_}, &rest_[(row - paneled_) * width_], term);
  }

  // GCC keeps these sums in vector registers at -O2, and not at -O3.
  template <size_t Count>
  void sum_panels(const float* x, float* y, size_t stride, auto term) const {
    const Column* column = panels_.data();
    for (size_t row = 0; row < paneled_; row += panel_rows) {
      std::array<Column, Count> sums{};
      for (size_t k = 0; k < width_; ++k, ++column)
#pragma GCC unroll 4
        for (size_t i = 0; i < Count; ++i)
#pragma GCC unroll 16
          for (size_t j = 0; j < panel_rows; ++j)
            sums[i][j] += term(x[i * width_ + k], (*column)[j]);
#pragma GCC unroll 4
      for (size_t i = 0; i < Count; ++i)
#pragma GCC unroll 16
        for (size_t j = 0; j < panel_rows; ++j) y[i * stride + row + j] = sums[i][j];
    }
  }

  size_t rows_;
  size_t width_;
  Term term_;
  size_t paneled_;  // The number of rows in panels.
  std::vector<Column> panels_;
  std::vector<float> rest_;
};

}  // namespace graft::ml
