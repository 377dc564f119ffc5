// The layout "channels-last": axis C moves to the end, so NCHW lies as N, H, W, C.
#include <graft/layout.h>

#include <cstring>

namespace graft {
namespace {

// In tiles, so that neither side strides through the cache.
template <size_t Size>
void transpose(const std::byte* from, std::byte* to, int64_t rows, int64_t columns) {
  constexpr int64_t tile = 16;
  for (int64_t first = 0; first < rows; first += tile) {
    const int64_t last = std::min(first + tile, rows);
    for (int64_t column = 0; column < columns; ++column)
      for (int64_t row = first; row < last; ++row)
        std::memcpy(to + (column * rows + row) * Size, from + (row * columns + column) * Size,
                    Size);
  }
}

auto transpose_for(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return transpose<1>;
    case 2: return transpose<2>;
    case 4: return transpose<4>;
    case 8: return transpose<8>;
    case 16: return transpose<16>;
    default: fail("the layout \"channels-last\" cannot hold ", dtype);
  }
}

size_t channel_axis(std::string_view format, const Sizes& shape) {
  const size_t axis = format.find('C');
  require(axis != std::string_view::npos && format.size() == shape.size(),
          "the layout \"channels-last\" does not fit format \"", format, "\" with shape ", shape);
  return axis;
}

int64_t stored_count(std::string_view /*format*/, const Sizes& shape) { return product(shape); }

void convert(std::string_view format, Tensor from, Tensor to, bool to_plain) {
  const Sizes shape = from.shape();
  const size_t axis = channel_axis(format, shape);
  int64_t rows = shape[axis];
  int64_t columns = product(shape.slice(axis + 1));
  if (to_plain) std::swap(rows, columns);

  const auto transpose = transpose_for(from.dtype());
  const size_t image_bytes = rows * columns * size_of(from.dtype());
  for (size_t offset = 0; offset < from.byte_size(); offset += image_bytes)
    transpose(from.data() + offset, to.data() + offset, rows, columns);
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::Layout{"channels-last", "Moves the format's axis C to the end",
                             graft::stored_count, graft::convert});
}
