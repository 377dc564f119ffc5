// Walking and copying strided tensors. Construct when preparing; a run then only adds offsets.
#pragma once

#include <graft/shape.h>

#include <cstddef>
#include <cstring>
#include <utility>

namespace graft {

// The strides of a dense operand that is broadcast to `rank` axes: zero where it repeats.
Sizes broadcast_strides(Ints operand, size_t rank);

// Visits N operands in the row-major order of a shape that they share, a row at a time. Unit axes
// are dropped and neighbours merged, so that rows are as long as the strides allow.
template <size_t N>
class StridedWalk {
 public:
  using Offsets = std::array<int64_t, N>;
  struct Axis {
    int64_t size = 1;
    Offsets strides{};
  };

  StridedWalk(const Sizes& sizes, const std::array<Sizes, N>& strides) {
    for (size_t i = sizes.size(); i-- > 0;) {
      if (sizes[i] == 1) continue;
      Axis axis{sizes[i], {}};
      for (size_t n = 0; n < N; ++n) axis.strides[n] = strides[n][i];
      if (rank_ > 0 && continues(axes_[rank_ - 1], axis)) {
        axes_[rank_ - 1].size *= axis.size;
      } else {
        axes_[rank_++] = axis;
      }
    }
    for (size_t i = 1; i < rank_; ++i) rows_ *= axes_[i].size;
    if (row_length() == 0) rows_ = 0;
  }

  int64_t rows() const { return rows_; }
  int64_t row_length() const { return axes_[0].size; }
  // The operand's stride within a row.
  int64_t step(size_t operand) const { return axes_[0].strides[operand]; }

  // Calls `visit(offsets)` with each operand's offset at the start of each row.
  template <class Visit>
  void for_each_row(const Visit& visit) const {
    for_each_row(0, rows_, visit);
  }

  // The same for rows [first, last).
  template <class Visit>
  void for_each_row(int64_t first, int64_t last, const Visit& visit) const {
    if (first >= last) return;
    Offsets offsets{};
    if (rows_ == 1) return visit(offsets);

    std::array<int64_t, GRAFT_MAX_RANK> index{};
    for (int64_t i = 1, rest = first; rest > 0; rest /= axes_[i++].size) {
      index[i] = rest % axes_[i].size;
      advance(offsets, axes_[i], index[i]);
    }
    for (int64_t row = first; row < last; ++row) {
      visit(offsets);
      for (size_t i = 1; i < rank_; ++i) {
        advance(offsets, axes_[i], 1);
        if (++index[i] < axes_[i].size) break;
        advance(offsets, axes_[i], -index[i]);
        index[i] = 0;
      }
    }
  }

  // Calls `visit(offsets, index, count)` for each piece of a row within elements [first, last).
  template <class Visit>
  void for_each_piece(int64_t first, int64_t last, const Visit& visit) const {
    if (first >= last) return;
    int64_t column = first % row_length();
    for_each_row(first / row_length(), (last - 1) / row_length() + 1, [&](Offsets offsets) {
      const int64_t count = std::min(row_length() - column, last - first);
      advance(offsets, axes_[0], std::exchange(column, 0));
      visit(offsets, std::exchange(first, first + count), count);
    });
  }

  // Innermost first.
  std::span<const Axis> axes() const { return {axes_.data(), rank_}; }
  // Leaves an axis for the caller to walk.
  Axis take_axis(size_t index) {
    if (index > 0 && rows_ > 0) rows_ /= axes_[index].size;
    return std::exchange(axes_[index], {});
  }

 private:
  static bool continues(const Axis& inner, const Axis& outer) {
    for (size_t n = 0; n < N; ++n)
      if (outer.strides[n] != inner.strides[n] * inner.size) return false;
    return true;
  }

  static void advance(Offsets& offsets, const Axis& axis, int64_t distance) {
    for (size_t n = 0; n < N; ++n) offsets[n] += axis.strides[n] * distance;
  }

  std::array<Axis, GRAFT_MAX_RANK> axes_;  // Innermost first.
  size_t rank_ = 0;
  int64_t rows_ = 1;
};

// Where a box of elements lies within a tensor, in elements. A stride may be zero or negative.
struct Strided {
  Sizes strides;
  int64_t offset = 0;
};

// Copies a matrix of elements of 1, 2, 4, 8 or 16 bytes. Each axis has its stride in the source,
// then in the target.
using CopiedAxis = StridedWalk<2>::Axis;
void copy_matrix(const std::byte* from, std::byte* to, const CopiedAxis& rows,
                 const CopiedAxis& columns, size_t element_size);

// Copies a box of such elements, a matrix at a time. The places must not overlap.
class StridedCopy {
 public:
  StridedCopy(const Sizes& box, const Strided& from, const Strided& to, size_t element_size);
  // To a dense tensor of the box's shape.
  StridedCopy(const Sizes& box, const Strided& from, size_t element_size)
      : StridedCopy(box, from, {strides_of(box)}, element_size) {}

  // Whether it copies one run of bytes, which starts at `source_offset()`.
  bool is_contiguous() const;
  size_t source_offset() const { return static_cast<size_t>(from_offset_); }
  int64_t count() const { return walk_.rows() * rows_.size * columns_.size; }

  // Threads may share the work by copying a part each.
  void operator()(const std::byte* from, std::byte* to, int64_t part = 0, int64_t parts = 1) const;

 private:
  StridedWalk<2> walk_;  // Over the matrices.
  CopiedAxis columns_;
  CopiedAxis rows_;
  int64_t element_size_;
  int64_t from_offset_;  // Both in bytes.
  int64_t to_offset_;
};

// Stands for an element of any type of that size.
template <size_t Size>
using Bytes = std::array<std::byte, Size>;

// Calls `body(Bytes<size>{})`.
template <class Body>
void with_element_size(size_t size, const Body& body) {
  switch (size) {
    case 1: return body(Bytes<1>{});
    case 2: return body(Bytes<2>{});
    case 4: return body(Bytes<4>{});
    case 8: return body(Bytes<8>{});
    case 16: return body(Bytes<16>{});
    default: fail("there are no tensor elements of ", size, " bytes");
  }
}

// A memcpy that spares the call for one number, and takes null for no bytes.
inline void copy_bytes(std::byte* to, const std::byte* from, size_t size) {
  if (size == 4) {
    std::memcpy(to, from, 4);
  } else if (size == 8) {
    std::memcpy(to, from, 8);
  } else if (size != 0) {
    std::memcpy(to, from, size);
  }
}

}  // namespace graft
