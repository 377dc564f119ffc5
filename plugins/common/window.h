// The sliding window of convolutions and pools. All shapes here have only the spatial axes.
#pragma once

#include "common/attribute_source.h"

namespace graft {

// Output o reads, for each tap t < kernel, input o * stride + t * dilation - pad_begin.
// In a transposed convolution, input i adds to output i * stride + t * dilation - pad_begin.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;  // With ceil_mode, the last window may reach beyond it.
};

using WindowAxes = std::vector<WindowAxis>;

// `kernel` is the weights' shape from axis 2 on; a pool passes kernel_shape().
class Window {
 public:
  explicit Window(const AttributeSource& attributes);

  const Sizes& kernel_shape() const { return kernel_shape_; }

  Shape output_shape(const Shape& input, const Shape& kernel) const;
  WindowAxes resolve(const Sizes& input, const Sizes& kernel) const;

  Shape transposed_output_shape(const Shape& input, const Shape& kernel) const;
  // Here pad_end is negative where the output is longer than the taps reach.
  WindowAxes resolve_transposed(const Sizes& input, const Sizes& kernel) const;

 private:
  enum class AutoPad : uint8_t { not_set, valid, same_upper, same_lower };

  void check(const Shape& input, const Shape& kernel) const;
  bool pads_to_same() const { return auto_pad_ >= AutoPad::same_upper; }
  // The stride, dilation and written pads of an axis.
  WindowAxis stated(size_t axis) const;
  // The length of a transposed convolution's output before any padding is cut off.
  Dim uncut_length(size_t axis, Dim input, Dim kernel) const;
  WindowAxes with_sizes(const Sizes& input, const Sizes& kernel, const Shape& output) const;
  void split_padding(int64_t total, WindowAxis& axis) const;

  AutoPad auto_pad_;
  bool ceil_mode_;
  Sizes kernel_shape_;
  Sizes strides_;
  Sizes dilations_;
  std::vector<int64_t> pads_;
  Sizes output_padding_;
  Sizes output_shape_;
};

}  // namespace graft
