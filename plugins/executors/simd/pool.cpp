// MaxPool and AveragePool.
#include "window_rows.h"

namespace graft::simd {
namespace {

bool claims_pool(Node node) {
  const Ints kernel = node.ints("kernel_shape");
  return is_image(node.input(0)) && node.output_count() == 1 &&
         (kernel.size() == 1 || kernel[0] <= tallest_window);
}

// How many taps of each output count towards its average.
std::vector<float> tap_counts(WindowAxis axis, bool counts_padding) {
  if (counts_padding) axis.input += std::exchange(axis.pad_begin, 0) + axis.pad_end;
  std::vector<float> counts;
  counts.reserve(axis.output);
  for (int64_t i = 0; i < axis.output; ++i)
    counts.push_back(static_cast<float>(Taps(axis, i).end - Taps(axis, i).first));
  return counts;
}

Kernel compile_pool(const Group& group) {
  const Node node = group.first();
  return {[window = Window(node), nhwc = is_nhwc(node), is_max = node.is("MaxPool"),
           counts_padding =
               AttributeSource(node).is_set("count_include_pad")](const Preparation& preparation) {
    const Image from(preparation.input(0).shape(), nhwc);
    const Image to(preparation.output().shape(), nhwc);
    const Geometry geometry(from, to, window.resolve(from.spatial, window.kernel_shape()));
    std::vector<float> scales;  // By output pixel.
    if (!is_max) {
      const auto columns = tap_counts(geometry.x, counts_padding);
      for (const float rows : tap_counts(geometry.y, counts_padding))
        for (const float count : columns) scales.push_back(1 / (rows * count));
    }
    preparation.run([geometry, scales = std::move(scales)](const Call& call) {
      for_each_window_row(
          call, geometry, call.input(0).data<float>(), call.output().data<float>(),
          [&](const WindowRows& rows, int64_t offset) {
            if (scales.empty()) return max_pool_row(rows.window);
            sum_pool_row(rows.window, &scales[offset / geometry.output.channels % scales.size()]);
          });
    });
  }};
}

}  // namespace

const Family pool{claims_pool, compile_pool, place_images};

}  // namespace graft::simd
