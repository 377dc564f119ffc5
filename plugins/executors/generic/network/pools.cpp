#include <cmath>
#include <limits>

#include "network/network.h"
#include "network/reordered.h"
#include "network/taps.h"

namespace graft::generic::network {
namespace {

// A node's window; a global pool has none, and takes the whole plane.
class Pooling {
 public:
  explicit Pooling(Node node) {
    if (node.has("kernel_shape")) window_.emplace(node);
  }

  // Calls `visit(plane, window, output)` with the offset of the input's plane, the window's sources
  // within that plane, and the output's offset.
  template <class Visit>
  void for_each_window(const Operands& call, const Visit& visit) const {
    const AxisSplit x(call.input(0), 1);
    const AxisSplit y(call.output(), 1);
    for_each_tile(axes(call.input(0).shape().slice(2)), [&](const WindowTile& tile) {
      for (int64_t plane = 0; plane < x.outer * x.size; ++plane)
        for (int64_t i = 0; i < tile.count; ++i)
          visit(plane * x.inner, tile.window(i), plane * y.inner + tile.first + i);
    });
  }

 private:
  WindowAxes axes(const Sizes& plane) const {
    if (window_) return window_->resolve(plane, window_->kernel_shape());
    return {{.input = product(plane), .kernel = std::max<int64_t>(product(plane), 1)}};
  }

  std::optional<Window> window_;
};

int64_t to_column_major(int64_t offset, const Sizes& plane) {
  int64_t result = 0;
  for (size_t axis = plane.size(); axis-- > 0; offset /= plane[axis])
    result = result * plane[axis] + offset % plane[axis];
  return result;
}

Kernel compile_max_pool(Node node) {
  const bool is_column_major = AttributeSource(node).is_set("storage_order");
  return image_kernel(node, [=, pooling = Pooling(node)]<class T>(T, const Operands& call) {
    const T* x = call.input(0).data<T>();
    T* y = call.output().data<T>();
    const Tensor indices = call.output(1);
    const Sizes spatial = call.input(0).shape().slice(2);
    pooling.for_each_window(call, [&](int64_t plane, Ints window, int64_t output) {
      int64_t best = -1;
      using Limits = std::numeric_limits<T>;
      T largest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
      for (const int64_t source : window) {
        if (source < 0) continue;
        const T item = x[plane + source];
        if (best < 0) best = source, largest = item;
        best +=
            (source - best) * static_cast<int64_t>(item > largest);  // A branch would mispredict.
        largest = std::max(largest, item);
      }
      y[output] = largest;
      if (!indices) return;
      if (best >= 0) best = plane + (is_column_major ? to_column_major(best, spatial) : best);
      indices.data<int64_t>()[output] = best;
    });
  });
}

Kernel compile_average_pool(Node node) {
  const int64_t least_counted =
      AttributeSource(node).is_set("count_include_pad") ? WindowTile::in_padding : 0;
  return image_kernel(node, [=, pooling = Pooling(node)]<class T>(T, const Operands& call) {
    const T* x = call.input(0).data<T>();
    T* y = call.output().data<T>();
    pooling.for_each_window(call, [&](int64_t plane, Ints window, int64_t output) {
      double sum = 0;
      double count = 0;
      for (const int64_t source : window) {
        if (source >= 0) sum += x[plane + source];
        if (source >= least_counted) ++count;
      }
      y[output] = static_cast<T>(sum / count);
    });
  });
}

Kernel compile_lp_pool(Node node) {
  const auto p = static_cast<double>(node.integer("p"));
  return float_kernel([p, pooling = Pooling(node)]<class T>(T, const Operands& call) {
    const T* x = call.input(0).data<T>();
    T* y = call.output().data<T>();
    pooling.for_each_window(call, [&](int64_t plane, Ints window, int64_t output) {
      double sum = 0;
      for (const int64_t source : window) {
        if (source < 0) continue;
        const double size = std::abs(x[plane + source]);
        sum += p == 2 ? size * size : std::pow(size, p);
      }
      y[output] = static_cast<T>(p == 2 ? std::sqrt(sum) : std::pow(sum, 1 / p));
    });
  });
}

bool takes_floats_or_bytes(Node node) {
  return takes_floats(node) || (takes_reals(node) && size_of(node.input(0).dtype()) == 1);
}

}  // namespace

void add_pools(KernelTable& table) {
  table["MaxPool"] = {compile_max_pool, takes_floats_or_bytes};
  table["GlobalMaxPool"] = {compile_max_pool, takes_floats};
  table["AveragePool"] = {compile_average_pool, takes_floats};
  table["GlobalAveragePool"] = {compile_average_pool, takes_floats};
  table["LpPool"] = table["GlobalLpPool"] = {compile_lp_pool, takes_floats};
}

}  // namespace graft::generic::network
