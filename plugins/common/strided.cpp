#include "common/strided.h"

#include <bit>
#include <tuple>

#include "common/wide_vectors.h"

namespace graft {
namespace {

// Up to this many elements, the loop over a row costs more than its copies.
constexpr int64_t short_row = 7;

// An element of any type, at any address. Unlike an array of bytes, it moves in vectors.
template <size_t Size>
struct [[gnu::packed, gnu::may_alias]] Word {
  using Integers = std::tuple<uint8_t, uint16_t, uint32_t, uint64_t, Bytes<16>>;
  std::tuple_element_t<std::countr_zero(Size), Integers> bits;
};

template <class T>
void copy_line(const T* __restrict from, T* __restrict to, const CopiedAxis& line) {
  const int64_t count = line.size;
  const auto [from_step, to_step] = line.strides;
  if (to_step == 1 && from_step == 1) {
    std::memcpy(to, from, count * sizeof(T));
  } else if (to_step == 1 && from_step == 0) {
    for (int64_t i = 0; i < count; ++i) to[i].bits = from->bits;
  } else if (to_step == 1 && from_step == 2) {
    for (int64_t i = 0; i < count; ++i) to[i].bits = from[2 * i].bits;
  } else if (sizeof(T) == 1 && to_step == 1 && from_step == 3) {  // From colour images.
    in_wide_vectors([=] {
      for (int64_t i = 0; i < count; ++i) to[i].bits = from[3 * i].bits;
    });
  } else {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  }
}

// A square whose side is one vector. Each perfect shuffle turns the bits of an element's index by
// one place, so that in the end row and column have changed places.
template <class T, int64_t Side>
void transpose_square(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  std::array<decltype(T::bits), Side * Side> square;
  for (int64_t i = 0; i < Side; ++i)
    std::memcpy(&square[i * Side], from + i * from_stride, Side * sizeof(T));
  for (int64_t turn = 1; turn < Side; turn *= 2) {
    const auto before = square;
    for (size_t i = 0; i < square.size() / 2; ++i) {
      square[2 * i] = before[i];
      square[2 * i + 1] = before[square.size() / 2 + i];
    }
  }
  for (int64_t i = 0; i < Side; ++i)
    std::memcpy(to + i * to_stride, &square[i * Side], Side * sizeof(T));
}

template <class T>
void copy_elements(const T* from, T* to, CopiedAxis rows, CopiedAxis columns) {
  constexpr int64_t side = 16 / sizeof(T);
  const bool transposes = rows.strides[0] == 1 && columns.strides[1] == 1 && columns.strides[0] > 1;
  if (side >= 4 && transposes && rows.size >= side && columns.size >= side) {
    // The last squares overlap the ones before them.
    for (int64_t i = 0; i < rows.size; i += side) {
      for (int64_t j = 0; j < columns.size; j += side) {
        const int64_t row = std::min(i, rows.size - side);
        const int64_t column = std::min(j, columns.size - side);
        transpose_square<T, side>(from + row + column * columns.strides[0], columns.strides[0],
                                  to + row * rows.strides[1] + column, rows.strides[1]);
      }
    }
    return;
  }
  // A call of memcpy costs as much as a few cache lines.
  constexpr int64_t piece = 32 / sizeof(T);
  if (columns.strides[0] == 1 && columns.strides[1] == 1 && columns.size >= piece &&
      columns.size <= 8 * piece) {
    return in_wide_vectors([=] {
      for (int64_t row = 0; row < rows.size; ++row)
        for (int64_t i = 0; i < columns.size; i += piece) {
          const int64_t column = std::min(i, columns.size - piece);
          std::memcpy(to + row * rows.strides[1] + column, from + row * rows.strides[0] + column,
                      32);
        }
    });
  }
  if (columns.size <= short_row && rows.size > columns.size) std::swap(rows, columns);
  // Lines that interleave go in strips, which stay in cache from one line to the next.
  const int64_t strip = std::max(columns.strides[0], columns.strides[1]) > 1 ? 256 : columns.size;
  for (int64_t column = 0; column < columns.size; column += strip)
    for (int64_t row = 0; row < rows.size; ++row)
      copy_line(from + row * rows.strides[0] + column * columns.strides[0],
                to + row * rows.strides[1] + column * columns.strides[1],
                {std::min(strip, columns.size - column), columns.strides});
}

// The axis along which the source is dense, or else the next to the columns that is not short.
size_t row_axis(std::span<const CopiedAxis> axes) {
  for (size_t i = 1; i < axes.size(); ++i)
    if (axes[i].strides[0] == 1) return i;
  const bool skips = axes.size() > 2 && axes[1].size <= short_row && axes[2].size > short_row;
  return skips ? 2 : 1;
}

}  // namespace

Sizes broadcast_strides(Ints operand, size_t rank) {
  Sizes strides = Sizes::filled(rank, 0);
  int64_t stride = 1;
  for (size_t i = 1; i <= operand.size(); ++i) {
    const int64_t size = operand[operand.size() - i];
    if (size != 1) strides[rank - i] = stride;
    stride *= size;
  }
  return strides;
}

void copy_matrix(const std::byte* from, std::byte* to, const CopiedAxis& rows,
                 const CopiedAxis& columns, size_t element_size) {
  if (rows.size == 0 || columns.size == 0) return;
  with_element_size(element_size, [&]<class Element>(Element) {
    using T = Word<sizeof(Element)>;
    copy_elements(reinterpret_cast<const T*>(from), reinterpret_cast<T*>(to), rows, columns);
  });
}

StridedCopy::StridedCopy(const Sizes& box, const Strided& from, const Strided& to,
                         size_t element_size)
    : walk_(box, {from.strides, to.strides}),
      columns_(walk_.take_axis(0)),
      rows_(walk_.take_axis(row_axis(walk_.axes()))),
      element_size_(static_cast<int64_t>(element_size)),
      from_offset_(from.offset * element_size_),
      to_offset_(to.offset * element_size_) {}

bool StridedCopy::is_contiguous() const {
  const bool is_dense =
      columns_.size == 1 || (columns_.strides[0] == 1 && columns_.strides[1] == 1);
  return is_dense && count() <= columns_.size;
}

void StridedCopy::operator()(const std::byte* from, std::byte* to, int64_t part,
                             int64_t parts) const {
  from += from_offset_;
  to += to_offset_;
  CopiedAxis rows = rows_;
  CopiedAxis columns = columns_;
  int64_t first = 0;
  int64_t last = walk_.rows();
  if (parts > 1 && last >= 4 * parts) {
    first = last * part / parts;
    last = last * (part + 1) / parts;
  } else if (parts > 1) {
    CopiedAxis& cut = rows.size >= 16 * parts ? rows : columns;
    const int64_t start = cut.size * part / parts;
    cut.size = cut.size * (part + 1) / parts - start;
    from += start * cut.strides[0] * element_size_;
    to += start * cut.strides[1] * element_size_;
  }
  walk_.for_each_row(first, last, [&](const auto& at) {
    copy_matrix(from + at[0] * element_size_, to + at[1] * element_size_, rows, columns,
                element_size_);
  });
}

}  // namespace graft
