// GridSample, and the sampling half of DeformConv.
#include "basic/basic.h"
#include "common/convert.h"
#include "common/strided.h"
#include "common/window.h"
#include "network/widened.h"
#include "special/sampler.h"
#include "special/special.h"

namespace graft::generic::special {
namespace {

constexpr int64_t tile_length = 256;

// Calls `visit(image, first, count, sampler)` for pieces of each plane of the output.
template <class T, class Visit>
void for_each_tile(const Call& call, const Visit& visit) {
  const Tensor y = call.output();
  const int64_t plane = product(y.shape().slice(2));
  const int64_t tiles = (plane + tile_length - 1) / tile_length;
  share(call, y.dim(0) * tiles, y.count() * element_cost, [&](int64_t begin, int64_t end) {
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
    const auto tap = [&](int64_t index, T weight) {
      if (index < 0 || index >= size) index = substitute(index, size);
      if (index >= 0) taps[count++] = {index * stride, weight};
    };
    const auto [index, distance] = pixel_before(x);
    if (mode == Mode::nearest) {
      tap(index + (distance > T(0.5) || (distance == T(0.5) && index % 2 != 0) ? 1 : 0), 1);
    } else if (mode == Mode::linear) {
      tap(index, 1 - distance);
      tap(index + 1, distance);
    } else {
      // Keys's kernel, at distances up to 1 and up to 2.
      constexpr T a = -0.75;
      const auto near = [](T d) { return ((a + 2) * d - (a + 3)) * d * d + 1; };
      const auto far = [](T d) { return ((a * d - 5 * a) * d + 8 * a) * d - 4 * a; };
      tap(index - 1, far(distance + 1));
      tap(index, near(distance));
      tap(index + 1, near(1 - distance));
      tap(index + 2, far(2 - distance));
    }
    sampler.spread({taps.data(), count});
  }

  // Adds the sample at `place`, which has a coordinate for each of the image's spatial `sizes`.
  template <class T>
  void add(Sampler<T>& sampler, const T* place, Ints sizes, T weight) const {
    const auto is_inner = [&](size_t axis) {
      return place[axis] >= 0 && place[axis] < static_cast<T>(sizes[axis] - 1);
    };
    if (mode == Mode::linear && sizes.size() == 2 && is_inner(0) && is_inner(1)) {
      const auto row = static_cast<int64_t>(place[0]);
      const auto column = static_cast<int64_t>(place[1]);
      return sampler.add_square(row * sizes[1] + column, sizes[1], place[0] - row,
                                place[1] - column, weight);
    }
    sampler.start(weight);
    int64_t stride = 1;
    for (size_t axis = sizes.size(); axis-- > 0; stride *= sizes[axis])
      spread(sampler, place[axis], sizes[axis], stride);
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
  const Ints sizes = call.input(0).dims().subspan(2);
  const int64_t rank = std::ssize(sizes);
  const int64_t points = grid.count() / grid.dim(0) / rank;
  const Converter widen(grid.dtype(), dtype_of<T>);
  for_each_tile<T>(call, [&](int64_t image, int64_t first, int64_t count, Sampler<T>& sampler) {
    std::array<T, tile_length * GRAFT_MAX_RANK> places;
    widen(grid.data() + (image * points + first) * rank * size_of(grid.dtype()), 1, places.data(),
          count * rank);
    sampler.clear();
    for (int64_t i = 0; i < count; ++i) {
      std::array<T, GRAFT_MAX_RANK> place;
      for (int64_t axis = 0; axis < rank; ++axis) {
        const T shifted = places[(i + 1) * rank - 1 - axis] + 1;
        const auto size = static_cast<T>(sizes[axis]);
        place[axis] =
            interpolation.aligns_corners ? shifted / 2 * (size - 1) : (shifted * size - 1) / 2;
      }
      interpolation.add(sampler, place.data(), sizes, T(1));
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

// Where each tap of a window lies for a tile of outputs, before the offsets move it.
class RegularPlaces {
 public:
  RegularPlaces(const WindowAxes& axes, int64_t first, int64_t count) : axes_(axes) {
    for (size_t i = axes.size(), inner = 1; i-- > 0; inner *= axes[i].output)
      for (int64_t k = 0; k < count; ++k)
        starts_[i][k] = (first + k) / inner % axes[i].output * axes[i].stride - axes[i].pad_begin;
  }

  void choose_tap(int64_t tap) {
    for (size_t i = axes_.size(); i-- > 0; tap /= axes_[i].kernel)
      shifts_[i] = tap % axes_[i].kernel * axes_[i].dilation;
  }
  int64_t at(size_t axis, int64_t output) const { return starts_[axis][output] + shifts_[axis]; }

 private:
  const WindowAxes& axes_;
  std::array<std::array<int64_t, tile_length>, GRAFT_MAX_RANK> starts_;
  std::array<int64_t, GRAFT_MAX_RANK> shifts_{};
};

// The output has a plane for each tap of each channel. The channels of a group share their offsets.
template <class T>
void deformed_columns(const Call& call, const Operands& wide, const WindowAxes& axes,
                      int64_t groups) {
  const Ints sizes = wide.input(0).dims().subspan(2);
  const basic::AroundAxis x(wide.input(0).dims(), 1);
  const basic::AroundAxis y(wide.output().dims(), 1);
  const int64_t channels = x.length / groups;
  const int64_t taps = y.length / x.length;
  const T* offsets = wide.input(2).data<T>();
  const T* mask = wide.input(4) ? wide.input(4).data<T>() : nullptr;
  for_each_tile<T>(call, [&](int64_t image, int64_t first, int64_t count, Sampler<T>& sampler) {
    RegularPlaces regular(axes, first, count);
    for (int64_t plane = image * groups * taps; plane < (image + 1) * groups * taps; ++plane) {
      regular.choose_tap(plane % taps);
      sampler.clear();
      for (int64_t k = 0; k < count; ++k) {
        std::array<T, GRAFT_MAX_RANK> place;
        for (size_t i = 0; i < sizes.size(); ++i)
          place[i] = regular.at(i, k) + offsets[(plane * sizes.size() + i) * y.inner + first + k];
        Interpolation().add(sampler, place.data(), sizes,
                            mask ? mask[plane * y.inner + first + k] : 1);
      }
      const int64_t channel = plane / taps * channels;
      sampler.read(wide.input(0).data<T>() + channel * x.inner, channels, x.inner,
                   wide.output().data<T>() + (channel * taps + plane % taps) * y.inner + first,
                   taps * y.inner);
    }
  });
}

Kernel compile_deformed_columns(Node node) {
  return Kernel::of(
      [window = Window(node), groups = node.integer("offset_group")](const Call& call) {
        const auto axes =
            window.resolve(call.input(0).shape().slice(2), call.input(1).shape().slice(2));
        network::run_as_float(call, [&]<class T>(T, const Operands& wide) {
          deformed_columns<T>(call, wide, axes, groups);
        });
      });
}

}  // namespace

void add_sampling_kernels(KernelTable& table) {
  table["GridSample"] = {compile_grid_sample};
  table["graft.DeformedColumns"] = {compile_deformed_columns};
}

}  // namespace graft::generic::special
