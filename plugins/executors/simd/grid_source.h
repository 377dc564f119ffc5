// Where a kernel finds the scale and the zero point of a tensor of bytes.
#pragma once

#include "common/quantization.h"
#include "group.h"
#include "vector/bytes.h"

namespace graft::simd {

inline uint8_t flip_of(DType dtype) { return dtype == DType::i8 ? 128 : 0; }
inline bool is_single(Value value) { return !value || value.type().count().is(1); }

// Whether it is an `op`, QuantizeLinear or its inverse, between float32 and bytes on one grid.
inline bool has_one_grid(Node node, std::string_view op) {
  if (!node.is(op) || !node.fault().empty()) return false;
  const bool quantizes = op == "QuantizeLinear";
  return is_f32(quantizes ? node.input(0) : node.output()) && !node.input(0).type().constant() &&
         is_byte((quantizes ? node.output() : node.input(0)).dtype()) && is_f32(node.input(1)) &&
         is_single(node.input(1)) && (!quantizes || node.integer("precision") <= 1);
}

inline bool comes_from(std::span<const Node> nodes, Value value) {
  return value && std::ranges::contains(nodes, value.producer());
}

// Whether `next` quantises the group's result, on a grid that comes from outside.
inline bool quantizes_result(std::span<const Node> group, Node next) {
  return has_one_grid(next, "QuantizeLinear") && next.input(0) == group.back().output() &&
         !comes_from(group, next.input(1));
}

class GridSource {
 public:
  // The scale and the zero point may be omitted.
  GridSource(const Group& group, DType dtype, Value scale, Value zero_point)
      : flip_(flip_of(dtype)) {
    if (scale) scale_ = group.operand(scale);
    if (!zero_point) return;
    if (const Tensor constant = zero_point.type().constant()) {
      zero_point_ = *constant.data<uint8_t>();
    } else {
      zero_point_input_ = group.operand(zero_point).input();
    }
  }
  // Of a QuantizeLinear or a DequantizeLinear.
  GridSource(const Group& group, Node node)
      : GridSource(group, (is_f32(node.output()) ? node.input(0) : node.output()).dtype(),
                   node.input(1), node.input(2)) {}

  Grid operator()(const Call& call) const {
    const uint8_t byte =
        zero_point_input_ ? *call.input(*zero_point_input_).data<uint8_t>() : zero_point_;
    return {scale_ ? *scale_->data(call) : 1, byte ^ flip_, flip_};
  }

 private:
  std::optional<Operand> scale_;
  std::optional<size_t> zero_point_input_;
  uint8_t zero_point_ = 0;
  uint8_t flip_;
};

}  // namespace graft::simd
