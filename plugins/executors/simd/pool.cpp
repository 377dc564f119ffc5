// MaxPool and AveragePool: of channels-last images, and of plain tensors with any number of axes.
#include "vector/planes.h"
#include "window_rows.h"

namespace graft::simd {
namespace {

bool suits_channels_last(Node node) {
  const Ints kernel = node.ints("kernel_shape");
  return is_image(node.input(0)) && (kernel.size() == 1 || kernel[0] <= tallest_window);
}

bool claims_pool(Node node) {
  const Value x = node.input(0);
  const Ints strides = node.ints("strides");
  return node.output_count() == 1 && (strides.empty() || strides.back() <= longest_pool_stride) &&
         (suits_channels_last(node) || (is_f32(x) && !x.constant() && !is_nhwc(node)));
}

// Between plain neighbours, the conversions would cost more than the pool.
void place_pool(const Group& group, NodeLayouts& layouts) {
  const Node node = group.first();
  const bool is_alone = node.input(0).placement().is_plain() && is_read_plain(node.output());
  if (suits_channels_last(node) && !is_alone) place_images(group, layouts);
}

struct Pooling {
  explicit Pooling(Node node)
      : window(node),
        is_max(node.is("MaxPool")),
        counts_padding(AttributeSource(node).is_set("count_include_pad")) {}

  WindowAxes axes(const Sizes& spatial) const {
    return window.resolve(spatial, window.kernel_shape());
  }

  // By output, one over the number of taps that count towards its average. None for a maximum.
  std::vector<float> scales(WindowAxis axis) const {
    if (counts_padding) axis.input += std::exchange(axis.pad_begin, 0) + axis.pad_end;
    std::vector<float> result(is_max ? 0 : axis.output);
    for (int64_t i = 0; i < std::ssize(result); ++i)
      result[i] = 1 / static_cast<float>(Taps(axis, i).end - Taps(axis, i).first);
    return result;
  }

  Window window;
  bool is_max;
  bool counts_padding;
};

void prepare_channels_last(const Preparation& preparation, const Pooling& pooling, bool nhwc) {
  const Image from(preparation.input(0).shape(), nhwc);
  const Geometry geometry(from, {preparation.output().shape(), nhwc}, pooling.axes(from.spatial));
  std::vector<float> scales;  // By output pixel.
  const auto columns = pooling.scales(geometry.x);
  for (const float row : pooling.scales(geometry.y))
    for (const float column : columns) scales.push_back(row * column);
  preparation.run([geometry, scales = std::move(scales)](const Call& call) {
    for_each_window_row(call, geometry, call.input(0).data<float>(), call.output().data<float>(),
                        [&](const WindowRows& rows, int64_t offset) {
                          if (scales.empty()) return max_pool_row(rows.window);
                          sum_pool_row(rows.window,
                                       &scales[offset / geometry.output.channels % scales.size()]);
                        });
  });
}

std::vector<PooledAxis> pooled_axes(const Pooling& pooling, Sizes spatial) {
  WindowAxes windows = pooling.axes(spatial);
  // The last axis reads beyond its rows, so another must first bring them into scratch memory.
  if (windows.size() == 1) windows.emplace(windows.begin());
  std::vector<PooledAxis> axes;
  for (const WindowAxis& window : windows) {
    const size_t later = windows.size() - axes.size() - 1;
    PooledAxis axis{.window = window,
                    .inner = product(spatial.slice(spatial.size() - later)),
                    .is_last = later == 0,
                    .scales = pooling.scales(window)};
    for (int64_t i = 0; i < window.output && !axis.is_last; ++i) {
      const Taps taps(window, i);
      const int64_t count = taps.end - taps.first;
      axis.reach.push_back({count > 0 ? taps.origin + taps.first * window.dilation : 0, count});
    }
    axes.push_back(std::move(axis));
  }
  return axes;
}

// A few planes at a time go through all axes, between two buffers that stay in cache.
void prepare_plain(const Preparation& preparation, const Pooling& pooling) {
  const Sizes shape = preparation.input(0).shape();
  auto axes = pooled_axes(pooling, shape.slice(2));
  int64_t largest = 1;  // Of a plane between two axes.
  for (int64_t slabs = 1; const PooledAxis& axis : std::span(axes).first(axes.size() - 1))
    largest = std::max(largest, (slabs *= axis.window.output) * axis.inner);
  const int64_t block = divide_up(2048, largest);
  const int64_t buffer = block * largest + 2 * pool_margin;
  preparation.need_scratch(preparation.threads() * 2 * buffer * sizeof(float));

  preparation.run([=, axes = std::move(axes), planes = shape[0] * shape[1]](const Call& call) {
    const Tensor x = call.input(0);
    const Tensor y = call.output();
    share(call, planes, x.count() * element_cost, [&](int64_t plane, int64_t end, size_t worker) {
      for (; plane < end; plane += block) {
        const float* from = x.data<float>() + plane * (x.count() / planes);
        int64_t slabs = std::min(block, end - plane);
        for (size_t i = 0; i < axes.size(); slabs *= axes[i++].window.output) {
          float* to = axes[i].is_last
                          ? y.data<float>() + plane * (y.count() / planes)
                          : call.scratch<float>() + (2 * worker + i % 2) * buffer + pool_margin;
          pool_axis(axes[i], slabs, std::exchange(from, to), to);
        }
      }
    });
  });
}

Kernel compile_pool(const Group& group) {
  const Node node = group.first();
  return {[pooling = Pooling(node), nhwc = is_nhwc(node),
           is_plain = node.input(0).placement().is_plain()](const Preparation& preparation) {
    if (is_plain && !nhwc) return prepare_plain(preparation, pooling);
    prepare_channels_last(preparation, pooling, nhwc);
  }};
}

}  // namespace

const Family pool{claims_pool, compile_pool, place_pool};

}  // namespace graft::simd
