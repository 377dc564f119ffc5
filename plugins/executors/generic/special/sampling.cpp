// GridSample and DeformConv.
#include "basic/basic.h"
#include "common/convert.h"
#include "common/strided.h"
#include "common/window.h"
#include "network/matrix.h"
#include "network/widened.h"
#include "special/sampler.h"
#include "special/special.h"

namespace graft::generic::special {
namespace {

using network::Matrix;

constexpr int64_t tile_length = 256;

// Calls `visit(image, first, count, sampler)` for pieces of each plane of the output.
template <class T, class Visit>
void for_each_tile(const Call& call, const Visit& visit) {
  const Tensor y = call.output();
  const int64_t plane = product(y.shape().slice(2));
  const int64_t tiles = (plane + tile_length - 1) / tile_length;
  share_work(call, y.dim(0) * tiles, y.count(), [&](int64_t begin, int64_t end) {
    Sampler<T> sampler;
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t first = tile % tiles * tile_length;
      visit(tile / tiles, first, std::min(tile_length, plane - first), sampler);
    }
  });
}

struct Interpolation {
  enum class Mode : uint8_t { nearest, linear, cubic };
  enum class Padding : uint8_t { zeros, border, reflection };

  // The pixel that stands in for one outside the image, or -1.
  int64_t substitute(int64_t index, int64_t size) const {
    if (padding == Padding::zeros || size == 0) return -1;
    if (padding == Padding::border || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
    const int64_t period = aligns_corners ? 2 * (size - 1) : 2 * size;
    const int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - (aligns_corners ? 0 : 1);
  }

  // Extends the newest sample along an axis, on which it lies at `x`.
  template <class T>
  void spread(Sampler<T>& sampler, T x, int64_t size, int64_t stride) const {
    std::array<Tap<T>, 4> taps;
    size_t count = 0;
    const auto add = [&](int64_t index, T weight) {
      if (index < 0 || index >= size) index = substitute(index, size);
      if (index >= 0) taps[count++] = {index * stride, weight};
    };
    const auto [index, distance] = pixel_before(x);
    if (mode == Mode::nearest) {
      add(index + (distance > T(0.5) || (distance == T(0.5) && index % 2 != 0) ? 1 : 0), 1);
    } else if (mode == Mode::linear) {
      add(index, 1 - distance);
      add(index + 1, distance);
    } else {
      // Keys's kernel, at distances up to 1 and up to 2.
      constexpr T a = -0.75;
      const auto near = [](T d) { return ((a + 2) * d - (a + 3)) * d * d + 1; };
      const auto far = [](T d) { return ((a * d - 5 * a) * d + 8 * a) * d - 4 * a; };
      add(index - 1, far(distance + 1));
      add(index, near(distance));
      add(index + 1, near(1 - distance));
      add(index + 2, far(2 - distance));
    }
    sampler.spread({taps.data(), count});
  }

  Mode mode = Mode::linear;
  Padding padding = Padding::zeros;
  bool aligns_corners = false;
};

// Calls `read(image, first, sampler)` with the samples of each tile. The grid goes from -1 to 1,
// and lists the last axis first.
template <class T, class Read>
void sample_grid(const Call& call, const Interpolation& interpolation, const Read& read) {
  const Tensor grid = call.input(1);
  const Sizes sizes = call.input(0).shape().slice(2);
  const Sizes strides = strides_of(sizes);
  const int64_t rank = std::ssize(sizes);
  const int64_t points = grid.count() / grid.dim(0) / rank;
  const Converter widen(grid.dtype(), dtype_of<T>);
  for_each_tile<T>(call, [&](int64_t image, int64_t first, int64_t count, Sampler<T>& sampler) {
    std::array<T, tile_length * GRAFT_MAX_RANK> places;
    widen(grid.data() + (image * points + first) * rank * size_of(grid.dtype()), 1, places.data(),
          count * rank);
    sampler.clear();
    for (int64_t i = 0; i < count; ++i) {
      sampler.start(1);
      for (int64_t axis = 0; axis < rank; ++axis) {
        const T shifted = places[(i + 1) * rank - 1 - axis] + 1;
        const auto size = static_cast<T>(sizes[axis]);
        const T x =
            interpolation.aligns_corners ? shifted / 2 * (size - 1) : (shifted * size - 1) / 2;
        interpolation.spread(sampler, x, sizes[axis], strides[axis]);
      }
    }
    read(image, first, sampler);
  });
}

// Copying serves every element type.
template <class T>
void copy_nearest(const Tensor x, const Tensor y, int64_t image, int64_t first,
                  const Sampler<T>& sampler) {
  const basic::AroundAxis from(x.dims(), 1);
  const basic::AroundAxis to(y.dims(), 1);
  std::array<int64_t, tile_length> sources;
  for (int64_t i = 0; i < sampler.count(); ++i)
    sources[i] = sampler.taps_of(i).empty() ? -1 : sampler.taps_of(i)[0].offset;
  with_element_size(size_of(x.dtype()), [&, count = sampler.count()]<class Element>(Element zero) {
    for (int64_t plane = image * to.length; plane < (image + 1) * to.length; ++plane) {
      const Element* pixels = x.data<Element>() + plane * from.inner;
      Element* row = y.data<Element>() + plane * to.inner + first;
      for (int64_t i = 0; i < count; ++i) row[i] = sources[i] < 0 ? zero : pixels[sources[i]];
    }
  });
}

void grid_sample(const Call& call, const Interpolation& interpolation) {
  if (interpolation.mode == Interpolation::Mode::nearest) {
    const auto copy = [&](int64_t image, int64_t first, const auto& sampler) {
      copy_nearest(call.input(0), call.output(), image, first, sampler);
    };
    if (call.input(1).dtype() == DType::f64) return sample_grid<double>(call, interpolation, copy);
    return sample_grid<float>(call, interpolation, copy);
  }
  network::run_as_float(call, [&]<class T>(T, const Operands& wide) {
    const basic::AroundAxis x(wide.input(0).dims(), 1);
    const basic::AroundAxis y(wide.output().dims(), 1);
    sample_grid<T>(call, interpolation, [&](int64_t image, int64_t first, const auto& sampler) {
      sampler.read(wide.input(0).data<T>() + image * x.length * x.inner, x.length, x.inner,
                   wide.output().data<T>() + image * y.length * y.inner + first, y.inner);
    });
  });
}

Kernel compile_grid_sample(Node node) {
  const AttributeSource attributes(node);
  const Interpolation interpolation{
      attributes.choice<Interpolation::Mode>("mode", {"nearest", "linear", "cubic"}),
      attributes.choice<Interpolation::Padding>("padding_mode", {"zeros", "border", "reflection"}),
      node.flag("align_corners")};
  return Kernel::of([=](const Call& call) { grid_sample(call, interpolation); });
}

// A convolution as a matrix product, whose columns are sampled where the offsets move each tap.
template <class T>
class DeformedColumns {
 public:
  DeformedColumns(const Operands& call, const Window& window, int64_t groups)
      : call_(call),
        axes_(window.resolve(call.input(0).shape().slice(2), call.input(1).shape().slice(2))),
        strides_(strides_of(call.input(0).shape().slice(2))),
        x_(call.input(0).dims(), 1),
        outputs_(product(call.output().shape().slice(2))),
        taps_(product(call.input(1).shape().slice(2))),
        groups_(groups) {}

  // A row of `count` outputs for each tap of each channel.
  std::vector<T> gather(int64_t image, int64_t first, int64_t count, Sampler<T>& sampler) const {
    std::vector<T> columns(x_.length * taps_ * count);
    const int64_t channels = x_.length / groups_;
    for (int64_t group = 0; group < groups_; ++group) {
      const T* planes = call_.input(0).data<T>() + (image * groups_ + group) * channels * x_.inner;
      for (int64_t tap = 0; tap < taps_; ++tap) {
        sampler.clear();
        for (int64_t i = first; i < first + count; ++i)
          locate((image * groups_ + group) * taps_ + tap, i, sampler);
        sampler.read(planes, channels, x_.inner,
                     columns.data() + (group * channels * taps_ + tap) * count, taps_ * count);
      }
    }
    return columns;
  }

 private:
  // `plane` counts the taps of all groups and images, as the mask's planes do.
  void locate(int64_t plane, int64_t output, Sampler<T>& sampler) const {
    const Tensor mask = call_.input(4);
    const T* offsets = call_.input(2).data<T>() + plane * std::ssize(axes_) * outputs_ + output;
    sampler.start(mask ? mask.data<T>()[plane * outputs_ + output] : 1);
    for (size_t i = axes_.size(); i-- > 0; output /= axes_[i].output, plane /= axes_[i].kernel) {
      const WindowAxis& axis = axes_[i];
      const int64_t regular =
          output % axis.output * axis.stride + plane % axis.kernel * axis.dilation - axis.pad_begin;
      Interpolation().spread(sampler, static_cast<T>(regular) + offsets[i * outputs_], axis.input,
                             strides_[i]);
    }
  }

  Operands call_;
  WindowAxes axes_;
  Sizes strides_;
  basic::AroundAxis x_;
  int64_t outputs_;
  int64_t taps_;
  int64_t groups_;
};

template <class T>
void deform_conv(const Call& call, const Operands& wide, const DeformedColumns<T>& source,
                 int64_t groups) {
  const basic::AroundAxis y(wide.output().dims(), 1);
  const int64_t rows = y.length / groups;
  const int64_t depth = product(wide.input(1).shape().slice(1));
  const Tensor bias = wide.input(3);
  for_each_tile<T>(call, [&](int64_t image, int64_t first, int64_t count, Sampler<T>& sampler) {
    T* tile = wide.output().data<T>() + image * y.length * y.inner + first;
    for (int64_t channel = 0; channel < y.length; ++channel)
      std::fill_n(tile + channel * y.inner, count, bias ? bias.data<T>()[channel] : 0);
    const std::vector<T> columns = source.gather(image, first, count, sampler);
    for (int64_t group = 0; group < groups; ++group) {
      multiply_add(Matrix<T>::dense(wide.input(1).data<T>() + group * rows * depth, rows, depth),
                   Matrix<T>::dense(columns.data() + group * depth * count, depth, count),
                   tile + group * rows * y.inner, y.inner);
    }
  });
}

Kernel compile_deform_conv(Node node) {
  return Kernel::of([window = Window(node), groups = node.integer("group"),
                     offset_groups = node.integer("offset_group")](const Call& call) {
    network::run_as_float(call, [&]<class T>(T, const Operands& wide) {
      deform_conv<T>(call, wide, {wide, window, offset_groups}, groups);
    });
  });
}

}  // namespace

void add_sampling_kernels(KernelTable& table) {
  table["GridSample"] = {compile_grid_sample};
  table["DeformConv"] = {compile_deform_conv};
}

}  // namespace graft::generic::special
