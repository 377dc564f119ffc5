// Convolutions as matrix products. A column holds one window of all the channels of a group.
#include "network/matrix.h"
#include "network/network.h"
#include "network/reordered.h"
#include "network/taps.h"

namespace graft::generic::network {
namespace {

// A tensor as consecutive blocks, one for each group of each image, of `channels` planes each.
template <class T>
struct Groups {
  Groups(Tensor tensor, int64_t groups)
      : data(tensor.data<T>()),
        count(tensor.dim(0) * groups),
        channels(tensor.dim(1) / groups),
        plane(product(tensor.shape().slice(2))) {}

  T* operator[](int64_t block) const { return data + block * channels * plane; }

  T* data;
  int64_t count;
  int64_t channels;
  int64_t plane;
};

template <class T>
Matrix<T> weights_of(Tensor weights, int64_t groups, int64_t block) {
  const int64_t rows = weights.dim(0) / groups;
  const int64_t columns = product(weights.shape().slice(1));
  return Matrix<T>::dense(weights.data<T>() + block % groups * rows * columns, rows, columns);
}

template <class T>
void fill_with_bias(Tensor y, Tensor bias) {
  const AxisSplit split(y, 1);
  for (int64_t plane = 0; plane < split.outer * split.size; ++plane)
    std::fill_n(y.data<T>() + plane * split.inner, split.inner,
                bias ? bias.data<T>()[plane % split.size] : T{});
}

// Calls `visit(pixel, entry)` for each entry of the columns that does not lie in the padding.
template <class T, class Visit>
void pair_with_columns(const Groups<T>& image, int64_t block, const WindowTile& tile, T* columns,
                       const Visit& visit) {
  for (int64_t channel = 0; channel < image.channels; ++channel) {
    T* plane = image[block] + channel * image.plane;
    for (int64_t tap = 0; tap < tile.taps; ++tap, columns += tile.count) {
      for (int64_t i = 0; i < tile.count; ++i) {
        const int64_t source = tile.sources[i * tile.taps + tap];
        if (source >= 0) visit(plane[source], columns[i]);
      }
    }
  }
}

template <class T>
void convolve(const Window& window, int64_t groups, const Operands& call) {
  const Tensor weights = call.input(1);
  const Groups<T> x(call.input(0), groups);
  const Groups<T> y(call.output(), groups);
  fill_with_bias<T>(call.output(), call.input(2));

  std::vector<T> columns;
  const auto axes = window.resolve(call.input(0).shape().slice(2), weights.shape().slice(2));
  for_each_tile(axes, [&](const WindowTile& tile) {
    const int64_t rows = x.channels * tile.taps;
    columns.assign(rows * tile.count, 0);
    for (int64_t block = 0; block < x.count; ++block) {
      pair_with_columns(x, block, tile, columns.data(), [](T pixel, T& entry) { entry = pixel; });
      multiply_add(weights_of<T>(weights, groups, block),
                   Matrix<T>::dense(columns.data(), rows, tile.count), y[block] + tile.first,
                   y.plane);
    }
  });
}

// The same steps backwards: the windows slide over the output.
template <class T>
void convolve_transposed(const Window& window, int64_t groups, const Operands& call) {
  const Tensor weights = call.input(1);
  const Groups<T> x(call.input(0), groups);
  const Groups<T> y(call.output(), groups);
  fill_with_bias<T>(call.output(), call.input(2));

  std::vector<T> columns;
  auto axes = window.resolve_transposed(call.input(0).shape().slice(2), weights.shape().slice(2));
  for (WindowAxis& axis : axes) std::swap(axis.input, axis.output);
  for_each_tile(axes, [&](const WindowTile& tile) {
    for (int64_t block = 0; block < x.count; ++block) {
      columns.assign(y.channels * tile.taps * tile.count, 0);
      multiply_add(weights_of<T>(weights, groups, block).transposed(),
                   Matrix<T>{x[block] + tile.first, x.channels, tile.count, x.plane, 1},
                   columns.data(), tile.count);
      pair_with_columns(y, block, tile, columns.data(), [](T& pixel, T entry) { pixel += entry; });
    }
  });
}

Kernel compile_convolution(Node node) {
  return image_kernel(
      node, [window = Window(node), groups = node.integer("group"),
             is_transposed = node.is("ConvTranspose")]<class T>(T, const Operands& call) {
        (is_transposed ? convolve_transposed<T> : convolve<T>)(window, groups, call);
      });
}

}  // namespace

void convolve_integers(const Window& window, int64_t groups, const Operands& call) {
  convolve<uint64_t>(window, groups, call);
}

void add_convolutions(KernelTable& table) {
  for (const char* op : {"Conv", "ConvTranspose"}) table[op] = {compile_convolution, takes_floats};
}

}  // namespace graft::generic::network
