// Resize, one axis at a time.
#include "common/resize.h"

#include <cmath>
#include <numeric>

#include "common/convert.h"
#include "common/strided.h"
#include "network/network.h"
#include "network/widened.h"
#include "share.h"

namespace graft::generic::network {
namespace {

using ResizeAxes = std::vector<ResizeAxis>;

// Resizes one slab of [axis.input] rows of `row_bytes` each.
using SlabResizer = void (*)(const ResizeAxis& axis, const std::byte* from, std::byte* to,
                             size_t row_bytes);

void pick_rows(const ResizeAxis& axis, const std::byte* from, std::byte* to, size_t row_bytes) {
  for (int64_t row = 0; row < axis.output; ++row)
    copy_bytes(to + row * row_bytes, from + axis.sources[row] * row_bytes, row_bytes);
}

template <class T>
void mix_rows(const ResizeAxis& axis, const std::byte* from, std::byte* to, size_t row_bytes) {
  const auto* x = reinterpret_cast<const T*>(from);
  auto* y = reinterpret_cast<T*>(to);
  const size_t length = row_bytes / sizeof(T);
  for (int64_t row = 0; row < axis.output; ++row, y += length) {
    const auto for_each_tap = [&](const auto& add) {
      for (int64_t tap = row * axis.taps; tap < (row + 1) * axis.taps; ++tap)
        if (axis.weights[tap] != 0) add(axis.weights[tap], x + axis.sources[tap] * length);
    };
    if (length == 1) {
      double sum = 0;
      for_each_tap([&](double weight, const T* source) { sum += weight * *source; });
      *y = static_cast<T>(sum);
      continue;
    }
    std::fill_n(y, length, 0);
    for_each_tap([&](T weight, const T* source) {
      for (size_t i = 0; i < length; ++i) y[i] += weight * source[i];
    });
  }
}

void resize(const Call& call, const ResizeAxes& axes, float extrapolation, SlabResizer resize_slab,
            Tensor x, Tensor y) {
  // Axes that shrink go first, so that no step is larger than both the input and the output.
  // The last axis, whose rows are the shortest, gets the smallest step.
  std::vector<size_t> order(axes.size());
  std::ranges::iota(order, 0);
  std::erase_if(order, [&](size_t i) { return axes[i].is_identity(); });
  const auto shrinks = [&](size_t i) { return axes[i].output < axes[i].input; };
  std::reverse(std::stable_partition(order.begin(), order.end(), shrinks), order.end());
  if (order.empty()) return copy_bytes(y.data(), x.data(), y.byte_size());

  Sizes shape = x.shape();
  const std::byte* from = x.data();
  std::vector<std::byte> latest;
  for (const size_t index : order) {
    const ResizeAxis& axis = axes[index];
    const AxisSplit split(shape, index);
    const size_t row_bytes = split.inner * size_of(x.dtype());
    const bool is_last = index == order.back();
    std::vector<std::byte> next(is_last ? 0 : split.outer * axis.output * row_bytes);
    share(call, split.outer, split.outer * axis.output * split.inner,
          [&](int64_t slab, int64_t end) {
            for (; slab < end; ++slab) {
              std::byte* to = (is_last ? y.data() : next.data()) + slab * axis.output * row_bytes;
              resize_slab(axis, from + slab * axis.input * row_bytes, to, row_bytes);
              for (const int64_t row : axis.outside)
                Converter(DType::f32, x.dtype())(&extrapolation, 0, to + row * row_bytes,
                                                 split.inner);
            }
          });
    shape[index] = axis.output;
    latest = std::move(next);
    from = latest.data();
  }
}

// A cubic overshoots, and the conversion that follows would truncate and wrap.
template <class T>
void round_to_range(std::span<T> values, DType integer) {
  const T end = std::ldexp(T{1}, bit_width(integer) - (is_unsigned(integer) ? 0 : 1));
  const T least = is_unsigned(integer) ? 0 : -end;
  for (T& value : values) value = std::clamp(std::nearbyint(value), least, end - 1);
}

void interpolate(const ResizeAxes& axes, float extrapolation, const Call& call) {
  const DType dtype = call.output().dtype();
  run_as_float(call, [&]<class T>(T, const Operands& wide) {
    resize(call, axes, extrapolation, mix_rows<T>, wide.input(0), wide.output());
    if (is_integer(dtype)) round_to_range(wide.output().span<T>(), dtype);
  });
}

Kernel compile_resize(Node node) {
  const Resize rule(node);
  Kernel kernel{[rule](const Preparation& given) {
    if (given.output().count() == 0) return given.run([](const Call&) {});
    given.run([&rule, axes = rule.resolve(given.input(0).shape(), given.input(Resize::roi_input),
                                          given.input(Resize::scales_input),
                                          given.input(Resize::sizes_input))](const Call& call) {
      const float extrapolation = rule.extrapolation_value();
      if (rule.mode() != Resize::Mode::nearest) return interpolate(axes, extrapolation, call);
      resize(call, axes, extrapolation, pick_rows, call.input(0), call.output());
    });
  }};
  if (rule.crops()) kernel.value_inputs = {Resize::roi_input};
  return kernel;
}

bool supports_resize(Node node) { return takes_reals(node) || node.text("mode") == "nearest"; }

// Where sample `index` of `count` along one side of a box falls among the image's `size` pixels.
// The arithmetic is TensorFlow's, in float, because its rounding decides what lies inside.
struct CropSample {
  CropSample(float from, float to, int64_t index, int64_t count, int64_t size, bool is_nearest) {
    const auto last = static_cast<float>(size - 1);
    const float step = count > 1 ? (to - from) * last / static_cast<float>(count - 1) : 0;
    const float place =
        count > 1 ? from * last + static_cast<float>(index) * step : (from + to) * last / 2;
    is_inside = place >= 0 && place <= last;
    if (!is_inside) return;
    const auto pixel = [&](float whole) { return std::min(static_cast<int64_t>(whole), size - 1); };
    low = pixel(is_nearest ? std::round(place) : std::floor(place));
    high = is_nearest ? low : pixel(std::ceil(place));
    fraction = place - std::floor(place);
  }

  float blend(float at_low, float at_high) const {
    return low == high ? at_low : at_low + (at_high - at_low) * fraction;
  }

  bool is_inside;
  int64_t low = 0;
  int64_t high = 0;
  float fraction = 0;
};

void crop_and_resize(const Operands& call, Tensor owners, bool is_nearest, float outside) {
  const Sizes x = call.input(0).shape();
  const Sizes crops = call.output().shape();
  const int64_t channels = x[3];
  auto* y = call.output().data<float>();
  std::vector<CropSample> columns;
  for (int64_t crop = 0; crop < crops[0]; ++crop) {
    const auto owner = owners.at<int64_t>(crop);
    require(owner >= 0 && owner < x[0], "box ", crop, " names image ", owner, " of ", x[0]);
    const float* box = call.input(1).data<float>() + crop * 4;
    const float* image = call.input(0).data<float>() + owner * x[1] * x[2] * channels;
    columns.clear();
    for (int64_t i = 0; i < crops[2]; ++i)
      columns.emplace_back(box[1], box[3], i, crops[2], x[2], is_nearest);
    for (int64_t i = 0; i < crops[1]; ++i) {
      const CropSample row(box[0], box[2], i, crops[1], x[1], is_nearest);
      const float* upper = image + row.low * x[2] * channels;
      const float* lower = image + row.high * x[2] * channels;
      for (const CropSample column : columns) {
        const auto along = [&](const float* line) {
          return column.blend(line[column.low * channels], line[column.high * channels]);
        };
        const bool is_inside = row.is_inside && column.is_inside;
        for (int64_t c = 0; c < channels; ++c)
          *y++ = is_inside ? row.blend(along(upper + c), along(lower + c)) : outside;
      }
    }
  }
}

Kernel compile_crop_and_resize(Node node) {
  const bool is_nearest = node.text("method") == "nearest";
  return Kernel::of([is_nearest, outside = node.real("extrapolation_value")](const Call& call) {
    run_as<float>(call, [&](float, const Operands& floats) {
      crop_and_resize(floats, call.input(2), is_nearest, outside);
    });
  });
}

}  // namespace

void add_resize(KernelTable& table) {
  table["CropAndResize"] = {compile_crop_and_resize, takes_reals};
  table["Resize"] = {compile_resize, supports_resize};
}

}  // namespace graft::generic::network
