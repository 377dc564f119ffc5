// Convolution with one input and one output channel in each group.
#pragma once

#include "epilogue.h"
#include "filter.h"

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
    window = {rows.data(), taps.end - taps.first, x.input,     x.output, geometry.input.channels,
              x.kernel,    x.stride,              x.dilation, x.pad_begin, output};
  }
  WindowRows(const WindowRows&) = delete;
  WindowRows& operator=(const WindowRows&) = delete;

  Taps taps;
  std::array<const float*, tallest_window> rows;
  WindowRow window;
};

// Calls `body(rows, offset in the output)` for each output row of each image, on all threads.
template <class Body>
void for_each_window_row(const Call& call, const Geometry& geometry, const float* input,
                         const Body& body) {
  const auto& [from, to, y, x] = geometry;
  const int64_t cost = to.batch * to.size() * (y.kernel * x.kernel + element_cost);
  share(call, to.batch * to.height, cost, [&](int64_t row, int64_t end, size_t) {
    for (; row < end; ++row) {
      const float* image = input + row / geometry.output.height * geometry.input.size();
      const auto row_at = [&](int64_t index) { return image + index * geometry.input.row_size(); };
      const int64_t offset = row * geometry.output.row_size();
      body(WindowRows(geometry, row % geometry.output.height, row_at,
                      call.output().data<float>() + offset),
           offset);
    }
  });
}

class DepthwiseConv {
 public:
  static bool suits(const Filter& filter) {
    return filter.groups > 1 && filter.minor == 1 && filter.major == filter.groups &&
           (filter.kernel.size() == 1 || filter.kernel[0] <= tallest_window);
  }

  DepthwiseConv(const Filter& filter, WeightPool& pool)
      : padded_(round_up(filter.major, current_target().lanes)),
        weights_(pool.allocate(filter.taps * padded_)) {
    for (int64_t tap = 0; tap < filter.taps; ++tap)
      for (int64_t c = 0; c < filter.major; ++c)
        weights_.get()[tap * padded_ + c] = filter.data[tap * filter.tap_stride + c * filter.major_stride];
  }

  // The row is at `offset` in the whole output.
  void run_row(const Call& call, const WindowRows& rows, const Epilogue& epilogue, int64_t offset) const {
    const WindowRow& window = rows.window;
    depthwise_row(window, weights_.get() + rows.taps.first * window.kernel * padded_,
                  epilogue.finish(call).at(offset, 0));
    epilogue.run_chain(call, window.output, window.channels, offset, 0, window.output_width, window.channels);
  }

  // For one geometry.
  class Plan {
   public:
    Plan(const DepthwiseConv& conv, const Geometry& geometry, size_t /*threads*/)
        : conv_(conv), geometry_(geometry) {}
    static int64_t scratch_floats() { return 0; }
    void run(const Call& call, const float* input, const Epilogue& epilogue, float* /*scratch*/) const {
      for_each_window_row(call, geometry_, input, [&](const WindowRows& rows, int64_t offset) {
        conv_.run_row(call, rows, epilogue, offset);
      });
    }

   private:
    const DepthwiseConv& conv_;
    Geometry geometry_;
  };

 private:
  int64_t padded_;
  Floats weights_;
};

}  // namespace graft::simd
