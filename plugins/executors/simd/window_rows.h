// Windows that slide over channels-last images a row at a time.
#pragma once

#include "image.h"
#include "vector/routines.h"

namespace graft::simd {

inline constexpr int64_t tallest_window = 64;

// The rows of one output row's window. `row_at(y)` gives input row y.
struct WindowRows {
  template <class RowAt>
  WindowRows(const Geometry& geometry, int64_t y, const RowAt& row_at, float* output)
      : taps(geometry.y, y) {
    for (int64_t tap = taps.first; tap < taps.end; ++tap)
      rows[tap - taps.first] = row_at(taps.origin + tap * geometry.y.dilation);
    const WindowAxis& x = geometry.x;
    window = {rows.data(),
              taps.end - taps.first,
              x.input,
              x.output,
              geometry.input.channels,
              x.kernel,
              x.stride,
              x.dilation,
              x.pad_begin,
              output};
  }
  WindowRows(const WindowRows&) = delete;
  WindowRows& operator=(const WindowRows&) = delete;

  Taps taps;
  std::array<const float*, tallest_window> rows;
  WindowRow window;
};

// Calls `body(rows, offset in the output)` for each output row of each image, on all threads.
// A lone row, as of a signal, comes in a part for each thread.
template <class Body>
void for_each_window_row(const Call& call, const Geometry& geometry, const float* input,
                         float* output, const Body& body) {
  const auto& [from, to, y, x] = geometry;
  const int64_t cost = to.batch * to.size() * (y.kernel * x.kernel + element_cost);
  if (to.batch * to.height == 1)
    return share(call, to.width, cost, [&](int64_t column, int64_t end, size_t) {
      const auto row_at = [&](int64_t index) { return input + index * geometry.input.row_size(); };
      const int64_t offset = column * geometry.output.channels;
      WindowRows rows(geometry, 0, row_at, output + offset);
      rows.window.output_width = end - column;
      rows.window.pad -= column * rows.window.stride;
      body(rows, offset);
    });
  share(call, to.batch * to.height, cost, [&](int64_t row, int64_t end, size_t) {
    for (; row < end; ++row) {
      const float* image = input + row / geometry.output.height * geometry.input.size();
      const auto row_at = [&](int64_t index) { return image + index * geometry.input.row_size(); };
      const int64_t offset = row * geometry.output.row_size();
      body(WindowRows(geometry, row % geometry.output.height, row_at, output + offset), offset);
    }
  });
}

}  // namespace graft::simd
