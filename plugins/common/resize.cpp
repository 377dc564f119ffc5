#include "common/resize.h"

#include <cmath>

namespace graft {
namespace {

int64_t to_size(double length) {
  require(length >= 0 && length < 0x1p62, "a resized axis would have size ", length);
  return static_cast<int64_t>(length);
}

Dim scale_dim(Dim dim, float scale) {
  require(scale > 0, "a scale is ", scale, "; it must be above 0");
  if (scale == std::floor(scale)) return dim * to_size(scale);
  // In float32, where 10 * 0.7 is 7, as the model's author meant.
  if (dim.is_static()) return to_size(static_cast<float>(dim.value()) * scale);
  int exponent = 0;
  const bool is_power_of_two = std::frexp(scale, &exponent) == 0.5F;
  return is_power_of_two ? floor_div(dim, to_size(1 / scale)) : Dim::unknown();
}

void check_length(const char* name, size_t length, size_t wanted) {
  require(length == wanted, "input \"", name, "\" has ", length, " entries; it needs ", wanted);
}

}  // namespace

bool ResizeAxis::is_identity() const {
  if (input != output || taps != 1 || !outside.empty()) return false;
  for (int64_t i = 0; i < output; ++i)
    if (sources[i] != i) return false;
  return true;
}

Resize::Resize(const AttributeSource& attributes)
    : mode_(attributes.choice<Mode>("mode", {"nearest", "linear", "cubic"})),
      transform_(attributes.choice<Transform>(
          "coordinate_transformation_mode",
          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
      rounding_(attributes.choice<Rounding>(
          "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      aspect_policy_(attributes.choice<AspectPolicy>("keep_aspect_ratio_policy",
                                                     {"stretch", "not_larger", "not_smaller"})),
      axes_(attributes.ints("axes")),
      antialias_(attributes.flag("antialias")),
      exclude_outside_(attributes.flag("exclude_outside")),
      cubic_a_(attributes.real("cubic_coeff_a")),
      extrapolation_value_(attributes.real("extrapolation_value")) {}

Sizes Resize::axes(size_t rank) const {
  Sizes axes;
  for (size_t i = 0; i < (axes_.empty() ? rank : axes_.size()); ++i) {
    const auto axis = static_cast<int64_t>(axes_.empty() ? i : normalize_axis(axes_[i], rank));
    require(!std::ranges::contains(axes, axis), "axis ", axis, " is named twice");
    axes.push_back(axis);
  }
  return axes;
}

Shape Resize::scaled_shape(const Shape& input, std::span<const float> scales) const {
  const Sizes resized = axes(input.size());
  check_length("scales", scales.size(), resized.size());
  Shape output = input;
  for (size_t i = 0; i < resized.size(); ++i)
    output[resized[i]] = scale_dim(input[resized[i]], scales[i]);
  return output;
}

double Resize::common_scale(const Shape& input, std::span<const Dim> sizes) const {
  const Sizes resized = axes(input.size());
  double common = 1;
  for (size_t i = 0; i < resized.size(); ++i) {
    const double scale =
        static_cast<double>(sizes[i].value()) / static_cast<double>(input[resized[i]].value());
    if (i == 0 || (scale < common) == (aspect_policy_ == AspectPolicy::not_larger)) common = scale;
  }
  return common;
}

Shape Resize::sized_shape(const Shape& input, std::span<const Dim> sizes) const {
  const Sizes resized = axes(input.size());
  check_length("sizes", sizes.size(), resized.size());
  Shape output = input;
  for (size_t i = 0; i < resized.size(); ++i) {
    if (sizes[i].is_static())
      require(sizes[i].is(0) || (sizes[i].value() > 0 && !input[resized[i]].is(0)), "an axis of ",
              input[resized[i]], " cannot be resized to ", sizes[i]);
    output[resized[i]] = sizes[i];
  }
  if (aspect_policy_ == AspectPolicy::stretch) return output;

  const bool is_known = is_static(permute(input, resized)) && is_static(permute(output, resized));
  const double scale = is_known ? common_scale(input, sizes) : 0;
  for (const int64_t axis : resized) {
    output[axis] = is_known ? Dim(to_size(scale * static_cast<double>(input[axis].value()) + 0.5))
                            : Dim::unknown();
  }
  return output;
}

std::vector<Resize::Mapping> Resize::mappings(const Sizes& input, Tensor scales,
                                              Tensor sizes) const {
  const Shape shape = Ints(input);
  const Sizes resized = axes(input.size());
  Shape output;
  std::vector<double> factors;  // Empty where the sizes are exact.
  if (scales && scales.count() > 0) {
    output = scaled_shape(shape, scales.span<const float>());
    factors = scales.to_vector<double>();
  } else {
    const Shape wanted = Ints(sizes.span<const int64_t>());
    output = sized_shape(shape, wanted);
    if (aspect_policy_ != AspectPolicy::stretch)
      factors.assign(resized.size(), common_scale(shape, wanted));
  }

  std::vector<Mapping> result(input.size());
  for (size_t i = 0; i < input.size(); ++i)
    result[i] = {input[i], output[i].value(), static_cast<double>(output[i].value())};
  for (size_t i = 0; i < factors.size(); ++i)
    result[resized[i]].length = factors[i] * static_cast<double>(input[resized[i]]);
  return result;
}

double Resize::source_position(const Mapping& mapping, int64_t index) const {
  const auto x = static_cast<double>(index);
  const auto input = static_cast<double>(mapping.input);
  const auto steps = static_cast<double>(mapping.output - 1);
  const double length = mapping.length;
  const double centred = (x + 0.5) * input / length - 0.5;
  switch (transform_) {
    case Transform::half_pixel: return centred;
    case Transform::half_pixel_symmetric:
      return centred + input / 2 * (1 - static_cast<double>(mapping.output) / length);
    case Transform::pytorch_half_pixel: return steps > 0 ? centred : 0;
    case Transform::align_corners: return steps > 0 ? x * (input - 1) / steps : 0;
    case Transform::asymmetric: return x * input / length;
    case Transform::tf_half_pixel_for_nn: return centred + 0.5;
    default: {
      const double span = (mapping.roi_end - mapping.roi_start) * (input - 1);
      return mapping.roi_start * (input - 1) + (steps > 0 ? x * span / steps : span / 2);
    }
  }
}

double Resize::nearest(double position) const {
  switch (rounding_) {
    case Rounding::round_prefer_floor: return std::ceil(position - 0.5);
    case Rounding::round_prefer_ceil: return std::floor(position + 0.5);
    case Rounding::floor: return std::floor(position);
    default: return std::ceil(position);
  }
}

// The triangle, or Keys's cubic.
double Resize::filter(double distance) const {
  const double x = std::abs(distance);
  if (mode_ == Mode::linear) return std::max(1 - x, 0.0);
  if (x <= 1) return ((cubic_a_ + 2) * x - (cubic_a_ + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * cubic_a_ : 0;
}

void Resize::add_taps(double position, double sharpness, ResizeAxis& axis) const {
  const bool is_nearest = mode_ == Mode::nearest;
  const int64_t first = is_nearest ? static_cast<int64_t>(nearest(position))
                                   : static_cast<int64_t>(std::floor(position)) + 1 - axis.taps / 2;
  double total = 0;
  for (int64_t source = first; source < first + axis.taps; ++source) {
    const int64_t inside = std::clamp<int64_t>(source, 0, axis.input - 1);
    double weight = is_nearest ? 1 : filter((static_cast<double>(source) - position) * sharpness);
    if (!is_nearest && exclude_outside_ && inside != source) weight = 0;
    axis.sources.push_back(inside);
    axis.weights.push_back(weight);
    total += weight;
  }
  if (total == 0) return;
  for (double& weight : std::span(axis.weights).last(axis.taps)) weight /= total;
}

ResizeAxis Resize::sample(const Mapping& mapping) const {
  ResizeAxis axis{mapping.input, mapping.output};
  const auto input = static_cast<double>(mapping.input);
  if (mapping.length == input && mapping.roi_start == 0 && mapping.roi_end == 1) {
    for (int64_t i = 0; i < axis.output; ++i) axis.sources.push_back(i);
    axis.weights.assign(axis.output, 1);
    return axis;
  }
  if (axis.output == 0) return axis;

  // Antialiasing widens the filter by as much as the axis shrinks.
  const double sharpness = antialias_ ? std::min(mapping.length / input, 1.0) : 1;
  const double radius = mode_ == Mode::cubic ? 2 : 1;
  if (mode_ != Mode::nearest) axis.taps = 2 * to_size(std::ceil(radius / sharpness));
  constexpr int64_t most_sources = 1 << 27;  // Their table may be far larger than the output.
  require(axis.output <= most_sources / axis.taps, "an axis of ", axis.input,
          " cannot be resized to as much as ", axis.output);
  for (int64_t i = 0; i < axis.output; ++i) {
    const double position = source_position(mapping, i);
    const bool is_inside = !crops() || (position >= 0 && position <= input - 1);
    if (!is_inside) axis.outside.push_back(i);
    add_taps(is_inside ? position : 0, sharpness, axis);
  }
  return axis;
}

std::vector<ResizeAxis> Resize::resolve(const Sizes& input, Tensor roi, Tensor scales,
                                        Tensor sizes) const {
  std::vector<Mapping> all = mappings(input, scales, sizes);
  if (crops()) {
    const Sizes resized = axes(input.size());
    const auto region = roi ? roi.to_vector<double>() : std::vector<double>();
    check_length("roi", region.size(), 2 * resized.size());
    for (size_t i = 0; i < resized.size(); ++i) {
      all[resized[i]].roi_start = region[i];
      all[resized[i]].roi_end = region[resized.size() + i];
    }
  }
  std::vector<ResizeAxis> result;
  result.reserve(all.size());
  for (const Mapping& mapping : all) result.push_back(sample(mapping));
  return result;
}

}  // namespace graft
