// A convolution's constant operands, whatever order their axes have in the model.
#pragma once

#include "epilogue.h"
#include "image.h"

namespace graft::simd {

// For Conv the filter's axes are (outputs, inputs of a group); for ConvTranspose the reverse.
struct Filter {
  explicit Filter(Node node)
      : Filter(node.input(1).constant(), AxisOrder(node), node.integer("group")) {}
  Filter(Tensor tensor, AxisOrder order, int64_t groups) : groups(groups) {
    const Sizes shape = tensor.shape();
    const bool is_hwcn = order.taps_first();
    const size_t spatial = shape.size() - 2;
    data = weights_in_place(tensor);
    kernel = is_hwcn ? shape.slice(0, spatial) : shape.slice(2);
    taps = product(kernel);
    major = shape[is_hwcn ? spatial + 1 : 0];
    minor = shape[is_hwcn ? spatial : 1];
    major_stride = is_hwcn ? 1 : minor * taps;
    minor_stride = is_hwcn ? major : taps;
    tap_stride = is_hwcn ? major * minor : 1;
  }

  float at(int64_t major, int64_t minor, int64_t tap) const {
    float weight = 0;
    const void* place = data + major * major_stride + minor * minor_stride + tap * tap_stride;
    std::memcpy(&weight, place, sizeof(weight));
    return weight;
  }

  const float* data;  // Only while compiling; see weights_in_place.
  int64_t groups;
  Sizes kernel;
  int64_t taps, major, minor;
  int64_t tap_stride, major_stride, minor_stride;
};

inline bool has_constant_filter(Node node) {
  return is_f32(node.input(0)) && !node.input(0).type().constant() &&
         is_f32_constant(node.input(1)) && (!node.input(2) || is_f32_constant(node.input(2))) &&
         is_image(node.output());
}

inline std::vector<float> bias_of_filter(Node node) {
  return node.input(2) ? node.input(2).constant().to_vector<float>() : std::vector<float>();
}

// From the end.
inline int64_t channel_axis_of(Node node) {
  return is_nhwc(node) ? -1 : 1 - static_cast<int64_t>(node.output().type().rank());
}

}  // namespace graft::simd
