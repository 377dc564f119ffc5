// MaxPool, AveragePool and GlobalAveragePool.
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
           counts_padding = AttributeSource(node).is_set("count_include_pad")](
              const Preparation& preparation) {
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
      for_each_window_row(call, geometry, call.input(0).data<float>(), call.output().data<float>(),
                          [&](const WindowRows& rows, int64_t offset) {
                            if (scales.empty()) return max_pool_row(rows.window);
                            sum_pool_row(rows.window, &scales[offset / geometry.output.channels % scales.size()]);
                          });
    });
  }};
}

// ReduceMean is how an NHWC model spells a global pool.
bool claims_global_pool(Node node) {
  if (!is_image(node.input(0))) return false;
  if (!node.is("ReduceMean")) return true;
  const auto axes = node.input(1).constant() ? node.input(1).type().integers() : std::nullopt;
  return node.input(0).type().has_rank(4) && axes == std::vector<int64_t>{1, 2};
}

void place_global_pool(const Group& group, NodeLayouts& layouts) {
  if (!group.first().is("ReduceMean")) place_images(group, layouts);
}

Kernel compile_global_pool(const Group& group) {
  return {[nhwc = group.first().is("ReduceMean")](const Preparation& preparation) {
    preparation.run([image = Image(preparation.input(0).shape(), nhwc)](const Call& call) {
      const int64_t lines = divide_up(image.channels, line_floats);
      const float scale = 1 / static_cast<float>(image.pixels());
      share(call, lines, image.batch * image.size() * element_cost / 4, [&](int64_t begin, int64_t end, size_t) {
        const int64_t first = begin * line_floats;
        for (int64_t n = 0; n < image.batch; ++n)
          sum_rows(call.input(0).data<float>() + n * image.size() + first, image.channels,
                   image.pixels(), std::min(end * line_floats, image.channels) - first, scale,
                   call.output().data<float>() + n * image.channels + first);
      });
    });
  }};
}

}  // namespace

const Family pool{claims_pool, compile_pool, place_images};
const Family global_pool{claims_global_pool, compile_global_pool, place_global_pool};

}  // namespace graft::simd
