// The attributes "data_format" and "filter_format": where an op's operands keep each axis.
#pragma once

#include "common/attribute_source.h"

namespace graft {

// A permutation here takes an operand to ONNX's order, in which the spatial axes come last.
class AxisOrder {
 public:
  // An op that lacks the attributes has ONNX's order.
  explicit AxisOrder(const AttributeSource& op)
      : channels_last_(op.has("data_format") && op.choice<bool>("data_format", {"NCHW", "NHWC"})),
        taps_first_(op.has("filter_format") && op.choice<bool>("filter_format", {"OIHW", "HWCN"})) {
  }

  bool channels_last() const { return channels_last_; }
  bool taps_first() const { return taps_first_; }
  int64_t channel_axis() const { return channels_last_ ? -1 : 1; }

  Sizes image_axes(size_t rank) const {
    return channels_last_ ? leading(Sizes{0, last(rank)}, 1, rank) : leading({}, 0, rank);
  }
  Sizes filter_axes(size_t rank) const {
    return taps_first_ ? leading(Sizes{last(rank), last(rank) - 1}, 0, rank) : leading({}, 0, rank);
  }

  // An image's shape, given in ONNX's order, in the op's own.
  Shape image_shape(Shape shape) const {
    if (channels_last_) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    return shape;
  }

  // Both are empty unless the rank is 3, 4 or 5. `roles` is ONNX's "OI" or "IO".
  std::string image_format(size_t rank) const {
    return channels_last_ ? around_spatial("N", rank, "C") : around_spatial("NC", rank, "");
  }
  std::string filter_format(size_t rank, std::string_view roles) const {
    return taps_first_ ? around_spatial("", rank, "CN") : around_spatial(roles, rank, "");
  }

 private:
  static int64_t last(size_t rank) { return static_cast<int64_t>(rank) - 1; }

  // `axes`, and then the others from `next` on.
  static Sizes leading(Sizes axes, int64_t next, size_t rank) {
    while (axes.size() < rank) axes.push_back(next++);
    return axes;
  }

  static std::string around_spatial(std::string_view before, size_t rank, std::string_view after) {
    if (rank < 3 || rank > 5) return {};
    return cat(before, std::string_view("DHW").substr(5 - rank), after);
  }

  bool channels_last_;
  bool taps_first_;
};

}  // namespace graft
