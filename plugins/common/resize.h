// Resize: its output's shape, and which inputs each output mixes, one axis at a time.
#pragma once

#include <graft/type.h>

#include "common/attribute_source.h"

namespace graft {

// output[o] is the sum, for t < taps, of weights[o * taps + t] * input[sources[o * taps + t]].
struct ResizeAxis {
  bool is_identity() const;

  int64_t input = 0;
  int64_t output = 0;
  int64_t taps = 1;              // In mode "nearest" there is one, with weight 1.
  std::vector<int64_t> sources;  // All within the input.
  std::vector<double> weights;
  std::vector<int64_t> outside;  // The outputs that take the extrapolation value instead.
};

class Resize {
 public:
  enum class Mode : uint8_t { nearest, linear, cubic };
  enum Input : uint8_t { x_input, roi_input, scales_input, sizes_input };

  explicit Resize(const AttributeSource& attributes);

  Mode mode() const { return mode_; }
  bool crops() const { return transform_ == Transform::tf_crop_and_resize; }
  float extrapolation_value() const { return extrapolation_value_; }

  // The axes that the scales, the sizes and the region of interest speak of.
  Sizes axes(size_t rank) const;
  Shape scaled_shape(const Shape& input, std::span<const float> scales) const;
  Shape sized_shape(const Shape& input, std::span<const Dim> sizes) const;

  // One entry for each axis of the input. An operand that is not given is false or empty; `roi` is
  // read only if the node crops().
  std::vector<ResizeAxis> resolve(const Sizes& input, Tensor roi, Tensor scales,
                                  Tensor sizes) const;

 private:
  enum class Transform : uint8_t {
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    align_corners,
    asymmetric,
    tf_half_pixel_for_nn,
    tf_crop_and_resize,
  };
  enum class Rounding : uint8_t { round_prefer_floor, round_prefer_ceil, floor, ceil };
  enum class AspectPolicy : uint8_t { stretch, not_larger, not_smaller };

  struct Mapping {
    int64_t input;
    int64_t output;
    double length;  // The output's, before it is rounded.
    double roi_start = 0;
    double roi_end = 1;
  };

  // The one scale of all axes when the aspect ratio is kept.
  double common_scale(const Shape& input, std::span<const Dim> sizes) const;
  std::vector<Mapping> mappings(const Sizes& input, Tensor scales, Tensor sizes) const;
  double source_position(const Mapping& mapping, int64_t index) const;
  double nearest(double position) const;
  double filter(double distance) const;
  void add_taps(double position, double sharpness, ResizeAxis& axis) const;
  ResizeAxis sample(const Mapping& mapping) const;

  Mode mode_;
  Transform transform_;
  Rounding rounding_;
  AspectPolicy aspect_policy_;
  Sizes axes_;
  bool antialias_;
  bool exclude_outside_;
  double cubic_a_;
  float extrapolation_value_;
};

}  // namespace graft
