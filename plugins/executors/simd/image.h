// Images as the kernels see them: always with the channels last in memory.
#pragma once

#include "common/axis_order.h"
#include "common/window.h"
#include "group.h"

namespace graft::simd {

// Whether the op's own shapes end with the channels, so that plain memory already suits it.
inline bool is_nhwc(Node node) { return AxisOrder(node).channels_last(); }

// Whether the bytes are those of an [N, C, ...] tensor with axis 1 moved to the end.
inline bool is_channels_last(const Placement& placement) {
  return placement.layout == channels_last && placement.format.starts_with("NC");
}

inline bool is_image(Value value) {
  return is_f32(value) && !value.constant() &&
         (value.type().has_rank(3) || value.type().has_rank(4));
}

inline Placement image_placement(bool nhwc, size_t rank) {
  return nhwc ? Placement{} : Placement{rank == 3 ? "NCW" : "NCHW", channels_last};
}

inline void place_images(const Group& group, NodeLayouts& layouts) {
  const Node node = group.first();
  layouts.outputs[0] = image_placement(is_nhwc(node), node.output().type().rank());
  group.place(node.input(0), layouts.outputs[0], layouts);
}

// Whether only the caller and ArgMax read it, so that it would be converted to plain. The answer
// must outlast the passes after assign-layouts, which dissolve branches and add these two ops.
inline bool is_read_plain(Value value, int depth = 0) {
  return std::ranges::all_of(value.uses(), [&](Use use) {
    if (!use.node) return !value.graph().parent();
    const bool passes_on = depth < 4 && (use.node.is("Reshape") || use.node.is("Transfer"));
    return passes_on ? is_read_plain(use.node.output(), depth + 1) : use.node.is("ArgMax");
  });
}

// The axes in the order of memory.
inline Sizes stored_axes(size_t rank, bool moves_channels) {
  Sizes axes;
  while (axes.size() < rank) axes.push_back(static_cast<int64_t>(axes.size()));
  if (moves_channels && rank > 2) std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

// A signal with one spatial axis is an image of one row.
struct Image {
  Image(const Sizes& shape, bool nhwc) {
    const Sizes stored = permute(shape, stored_axes(shape.size(), !nhwc));
    spatial = stored.slice(1, stored.size() - 1);
    batch = stored[0];
    height = spatial.size() == 2 ? spatial[0] : 1;
    width = spatial.back();
    channels = stored.back();
  }

  int64_t row_size() const { return width * channels; }
  int64_t pixels() const { return height * width; }
  int64_t size() const { return height * row_size(); }

  Sizes spatial;
  int64_t batch, height, width, channels;
};

// A window on images of known size.
struct Geometry {
  Geometry(const Image& input, const Image& output, const WindowAxes& axes)
      : input(input),
        output(output),
        y(axes.size() == 2 ? axes[0] : WindowAxis()),
        x(axes.back()) {}

  Image input, output;
  WindowAxis y, x;
};

// The taps [first, end) of one output that read the input, and not its padding.
struct Taps {
  Taps(const WindowAxis& axis, int64_t output) : origin(output * axis.stride - axis.pad_begin) {
    first = origin < 0 ? std::min(divide_up(-origin, axis.dilation), axis.kernel) : 0;
    end = std::clamp(divide_up(axis.input - origin, axis.dilation), first, axis.kernel);
  }

  int64_t origin, first, end;
};

}  // namespace graft::simd
