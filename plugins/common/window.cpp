#include "common/window.h"

#include <limits>

namespace graft {
namespace {

// The upper bound keeps the kernels' index arithmetic from overflowing.
Ints at_least(int64_t least, const AttributeSource& attributes, const char* name) {
  const Ints values = attributes.ints(name);
  for (const int64_t value : values) {
    require(value >= least, "attribute \"", name, "\" is ", values, "; each must be at least ",
            least);
    require(value <= std::numeric_limits<int32_t>::max(), "attribute \"", name, "\" is too large");
  }
  return values;
}

Dim extent_of(Dim kernel, int64_t dilation) { return (kernel - 1) * dilation + 1; }

// Kernels may walk or store a padded plane, so it must be in proportion to the input's.
class Overhang {
 public:
  void add_axis(Dim input, Dim beyond) {
    is_known_ = is_known_ && input.is_static() && beyond.is_static();
    const double size = std::max(static_cast<double>(input.raw()), 1.0);
    plain_ *= size;
    padded_ *= size + static_cast<double>(beyond.raw());
  }
  bool is_excessive() const { return is_known_ && padded_ > 0x1p22 + 64 * plain_; }

 private:
  bool is_known_ = true;
  double plain_ = 1;
  double padded_ = 1;
};

}  // namespace

Window::Window(const AttributeSource& attributes)
    : auto_pad_(attributes.has("auto_pad")
                    ? attributes.choice<AutoPad>("auto_pad",
                                                 {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})
                    : AutoPad::not_set),
      ceil_mode_(attributes.is_set("ceil_mode")),
      kernel_shape_(at_least(1, attributes, "kernel_shape")),
      strides_(at_least(1, attributes, "strides")),
      dilations_(at_least(1, attributes, "dilations")),
      output_padding_(at_least(0, attributes, "output_padding")),
      output_shape_(at_least(0, attributes, "output_shape")) {
  if (auto_pad_ != AutoPad::not_set) return;
  const Ints pads = at_least(0, attributes, "pads");
  pads_.assign_range(pads);
}

void Window::check(const Shape& input, const Shape& kernel) const {
  const size_t rank = input.size();
  require(kernel.size() == rank, "the kernel ", kernel, " does not fit an input with ", rank,
          " spatial axes");
  require(kernel_shape_.empty() || !differ(kernel, Shape(Ints(kernel_shape_))),
          "attribute \"kernel_shape\" is ", kernel_shape_, "; the weights have ", kernel);
  for (const Dim size : kernel) require(!size.is(0), "the kernel ", kernel, " is empty");

  const auto check_length = [](const char* name, size_t length, size_t wanted) {
    require(length == 0 || length == wanted, "attribute \"", name, "\" has ", length,
            " entries; it needs ", wanted);
  };
  check_length("strides", strides_.size(), rank);
  check_length("dilations", dilations_.size(), rank);
  check_length("pads", pads_.size(), 2 * rank);
  check_length("output_padding", output_padding_.size(), rank);
  // Some exporters also write the batch and the channels.
  if (output_shape_.size() != rank + 2) check_length("output_shape", output_shape_.size(), rank);
}

WindowAxis Window::stated(size_t axis) const {
  WindowAxis result;
  if (!strides_.empty()) result.stride = strides_[axis];
  if (!dilations_.empty()) result.dilation = dilations_[axis];
  if (!pads_.empty()) {
    result.pad_begin = pads_[axis];
    result.pad_end = pads_[pads_.size() / 2 + axis];
  }
  return result;
}

Shape Window::output_shape(const Shape& input, const Shape& kernel) const {
  check(input, kernel);
  Shape output;
  Overhang overhang;
  for (size_t i = 0; i < input.size(); ++i) {
    const WindowAxis axis = stated(i);
    const Dim extent = extent_of(kernel[i], axis.dilation);
    overhang.add_axis(input[i],
                      (pads_to_same() ? extent : axis.pad_begin + axis.pad_end) + axis.stride);
    // Windows start at the multiples of the stride below `limit`. With ceil_mode the last may
    // overhang the padding, but must start before the input ends.
    const Dim slack = axis.pad_end - extent;
    const Dim limit =
        input[i] + axis.pad_begin + (ceil_mode_ ? min(slack + axis.stride, 0) : slack + 1);
    const Dim size = ceil_div(pads_to_same() ? input[i] : limit, axis.stride);
    require(!size.is_static() || size.value() > 0 || (size.is(0) && input[i].is(0)), "a window of ",
            extent, " does not fit in spatial axis ", i, " of size ", input[i]);
    output.push_back(size);
  }
  require(!overhang.is_excessive(), "its windows reach far beyond an input of ", input,
          "; check its kernel, pads, strides and dilations");
  return output;
}

Dim Window::uncut_length(size_t axis, Dim input, Dim kernel) const {
  const WindowAxis steps = stated(axis);
  return (input - 1) * steps.stride + extent_of(kernel, steps.dilation) +
         (output_padding_.empty() ? 0 : output_padding_[axis]);
}

Shape Window::transposed_output_shape(const Shape& input, const Shape& kernel) const {
  check(input, kernel);
  if (!output_shape_.empty()) return Ints(output_shape_).last(input.size());
  Shape output;
  for (size_t i = 0; i < input.size(); ++i) {
    const WindowAxis axis = stated(i);
    const Dim size = pads_to_same()
                         ? input[i] * axis.stride
                         : uncut_length(i, input[i], kernel[i]) - (axis.pad_begin + axis.pad_end);
    require(!size.is_static() || size.value() >= 0, "the pads of spatial axis ", i,
            " are longer than the output");
    output.push_back(size);
  }
  return output;
}

WindowAxes Window::with_sizes(const Sizes& input, const Sizes& kernel, const Shape& output) const {
  WindowAxes axes(input.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i] = stated(i);
    axes[i].input = input[i];
    axes[i].kernel = kernel[i];
    axes[i].output = output[i].value();
  }
  return axes;
}

void Window::split_padding(int64_t total, WindowAxis& axis) const {
  const int64_t odd_one = auto_pad_ == AutoPad::same_upper ? 0 : 1;
  axis.pad_begin = (std::max<int64_t>(total, 0) + odd_one) / 2;
  axis.pad_end = total - axis.pad_begin;
}

WindowAxes Window::resolve(const Sizes& input, const Sizes& kernel) const {
  WindowAxes axes = with_sizes(input, kernel, output_shape(Ints(input), Ints(kernel)));
  if (!pads_to_same()) return axes;
  for (WindowAxis& axis : axes) {
    const Dim reach = (axis.output - 1) * axis.stride + extent_of(axis.kernel, axis.dilation);
    split_padding(max(reach - axis.input, 0).value(), axis);
  }
  return axes;
}

WindowAxes Window::resolve_transposed(const Sizes& input, const Sizes& kernel) const {
  WindowAxes axes = with_sizes(input, kernel, transposed_output_shape(Ints(input), Ints(kernel)));
  if (!pads_to_same() && output_shape_.empty()) return axes;
  for (size_t i = 0; i < axes.size(); ++i)
    split_padding(uncut_length(i, input[i], kernel[i]).value() - axes[i].output, axes[i]);
  return axes;
}

}  // namespace graft
