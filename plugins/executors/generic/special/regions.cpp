// RoiAlign and MaxRoiPool, which pool each region of interest into a fixed grid of bins.
#include <cmath>
#include <limits>

#include "network/widened.h"
#include "special/sampler.h"
#include "special/special.h"

namespace graft::generic::special {
namespace {

template <class T>
struct Images {
  explicit Images(Tensor tensor)
      : data(tensor.data<T>()),
        count(tensor.dim(0)),
        channels(tensor.dim(1)),
        height(tensor.dim(2)),
        width(tensor.dim(3)) {}

  int64_t plane() const { return height * width; }
  T* operator[](int64_t image) const {
    require(image >= 0 && image < count, "a region is in image ", image, " of a batch of ", count);
    return data + image * channels * plane();
  }

  T* data;
  int64_t count;
  int64_t channels;
  int64_t height;
  int64_t width;
};

struct Alignment {
  float scale;
  int64_t sampling_ratio;
  bool is_half_pixel;
  bool takes_max;
};

// The pixels that each bin of a region reads along one axis: two for each of its samples.
template <class T>
class AlignedAxis {
 public:
  AlignedAxis(const Alignment& alignment, int64_t bins, int64_t size, int64_t stride)
      : alignment_(alignment), size_(size), stride_(stride), bins_(bins) {}

  void place(T first, T last) {
    constexpr T most_samples = 1 << 16;
    const T shift = alignment_.is_half_pixel ? 0.5 : 0;
    const T start = first * alignment_.scale - shift;
    const T extent = last * alignment_.scale - shift - start;
    const T step = (alignment_.is_half_pixel ? extent : std::max<T>(extent, 1)) / bins_.size();
    const T samples = alignment_.sampling_ratio > 0 ? alignment_.sampling_ratio : std::ceil(step);
    require(std::abs(samples) <= most_samples, "a bin of a region would take ", samples,
            " samples");
    samples_ = std::max<int64_t>(static_cast<int64_t>(samples), 0);

    for (size_t bin = 0; bin < bins_.size(); ++bin) {
      bins_[bin].clear();
      for (int64_t i = 0; i < samples_; ++i)
        add_sample(start + bin * step + (i + T(0.5)) * step / samples, bins_[bin]);
    }
  }

  int64_t samples() const { return samples_; }
  const std::vector<std::vector<Tap<T>>>& bins() const { return bins_; }

 private:
  // A sample up to one pixel outside the image moves to its edge; one beyond that is zero.
  void add_sample(T x, std::vector<Tap<T>>& taps) const {
    if (!(x >= -1 && x <= size_) || size_ == 0) return;
    const auto [index, distance] = pixel_before(std::clamp<T>(x, 0, size_ - 1));
    add_tap({index * stride_, 1 - distance}, taps);
    add_tap({std::min(index + 1, size_ - 1) * stride_, distance}, taps);
  }

  // For an average, the samples that share a pixel read it once.
  void add_tap(Tap<T> tap, std::vector<Tap<T>>& taps) const {
    for (size_t back = 1; !alignment_.takes_max && back <= std::min<size_t>(taps.size(), 2);
         ++back) {
      Tap<T>& earlier = taps[taps.size() - back];
      if (earlier.offset == tap.offset) return void(earlier.weight += tap.weight);
    }
    taps.push_back(tap);
  }

  Alignment alignment_;
  int64_t size_;
  int64_t stride_;
  int64_t samples_ = 0;
  std::vector<std::vector<Tap<T>>> bins_;
};

// As ONNX has it, the largest of the weighted pixels, and not of the samples that they add up to.
template <class T>
T largest_tap(const T* plane, std::span<const Tap<T>> taps, int64_t samples) {
  const bool has_zeros = samples == 0 || std::ssize(taps) < 4 * samples;
  T largest = has_zeros ? 0 : -std::numeric_limits<T>::infinity();
  for (const Tap<T>& tap : taps) largest = std::max(largest, tap.weight * plane[tap.offset]);
  return largest;
}

template <class T>
void roi_align(const Operands& call, const Alignment& alignment, int64_t begin, int64_t end) {
  const Images<T> x(call.input(0));
  const Images<T> y(call.output());
  AlignedAxis<T> rows(alignment, y.height, x.height, x.width);
  AlignedAxis<T> columns(alignment, y.width, x.width, 1);
  Sampler<T> sampler;
  for (int64_t region = begin; region < end; ++region) {
    const T* box = call.input(1).data<T>() + region * 4;
    columns.place(box[0], box[2]);
    rows.place(box[1], box[3]);
    const int64_t samples = rows.samples() * columns.samples();
    sampler.clear();
    for (const auto& row : rows.bins()) {
      for (const auto& column : columns.bins()) {
        sampler.start(alignment.takes_max ? 1 : T(1) / std::max<int64_t>(samples, 1));
        sampler.spread(row);
        sampler.spread(column);
      }
    }

    const T* image = x[call.input(2).at<int64_t>(region)];
    T* pooled = y[region];
    if (!alignment.takes_max) {
      sampler.read(image, x.channels, x.plane(), pooled, y.plane());
      continue;
    }
    for (int64_t channel = 0; channel < x.channels; ++channel)
      for (int64_t bin = 0; bin < y.plane(); ++bin)
        *pooled++ = largest_tap(image + channel * x.plane(), sampler.taps_of(bin), samples);
  }
}

struct Span {
  int64_t begin;
  int64_t end;
};

// The whole pixels of each bin, along one axis of a region that includes both its ends.
template <class T>
std::vector<Span> bins_between(T first, T last, int64_t bins, int64_t size) {
  const auto nearest = [](T x) { return pixel_before(std::round(x)).offset; };
  const int64_t start = nearest(first);
  const float step = static_cast<float>(std::max<int64_t>(nearest(last) - start + 1, 1)) / bins;
  const auto inside = [&](float x) {
    return std::clamp<int64_t>(start + static_cast<int64_t>(x), 0, size);
  };
  std::vector<Span> spans(bins);
  for (int64_t i = 0; i < bins; ++i)
    spans[i] = {inside(step * i), inside(std::ceil(step * (i + 1)))};
  return spans;
}

template <class T>
T largest_pixel(const T* plane, int64_t width, Span rows, Span columns) {
  if (rows.begin >= rows.end || columns.begin >= columns.end) return 0;
  T largest = std::numeric_limits<T>::lowest();
  for (int64_t row = rows.begin; row < rows.end; ++row)
    for (int64_t column = columns.begin; column < columns.end; ++column)
      largest = std::max(largest, plane[row * width + column]);
  return largest;
}

template <class T>
void max_roi_pool(const Operands& call, float scale, int64_t begin, int64_t end) {
  const Images<T> x(call.input(0));
  const Images<T> y(call.output());
  for (int64_t region = begin; region < end; ++region) {
    const T* box = call.input(1).data<T>() + region * 5;
    const T* image = x[pixel_before(box[0]).offset];
    const auto columns = bins_between<T>(box[1] * scale, box[3] * scale, y.width, x.width);
    const auto rows = bins_between<T>(box[2] * scale, box[4] * scale, y.height, x.height);
    T* pooled = y[region];
    for (int64_t channel = 0; channel < x.channels; ++channel)
      for (const Span row : rows)
        for (const Span column : columns)
          *pooled++ = largest_pixel(image + channel * x.plane(), x.width, row, column);
  }
}

// Calls `pool(T{}, operands, begin, end)` on ranges of the regions.
template <class Pool>
Kernel region_kernel(Pool pool) {
  return Kernel::of([pool](const Call& call) {
    network::run_as_float(call, [&](auto zero, const Operands& wide) {
      share(call, call.output().dim(0), call.output().count() * element_cost,
            [&](int64_t begin, int64_t end) { pool(zero, wide, begin, end); });
    });
  });
}

Kernel compile_roi_align(Node node) {
  const Alignment alignment{node.real("spatial_scale"), node.integer("sampling_ratio"),
                            node.text("coordinate_transformation_mode") == "half_pixel",
                            node.text("mode") == "max"};
  return region_kernel([=]<class T>(T, const Operands& call, int64_t begin, int64_t end) {
    roi_align<T>(call, alignment, begin, end);
  });
}

Kernel compile_max_roi_pool(Node node) {
  const float scale = node.real("spatial_scale");
  return region_kernel([=]<class T>(T, const Operands& call, int64_t begin, int64_t end) {
    max_roi_pool<T>(call, scale, begin, end);
  });
}

}  // namespace

void add_region_kernels(KernelTable& table) {
  table["RoiAlign"] = {compile_roi_align};
  table["MaxRoiPool"] = {compile_max_roi_pool};
}

}  // namespace graft::generic::special
