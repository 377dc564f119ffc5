// The layers of neural networks, and the checks that their rules share.
#pragma once

#include <graft/op.h>

namespace graft::ops {

void add_window_ops(std::vector<Op>& ops);
void add_matrix_ops(std::vector<Op>& ops);
void add_normalization_ops(std::vector<Op>& ops);
void add_resize_ops(std::vector<Op>& ops);
void add_recurrent_ops(std::vector<Op>& ops);
void add_selection_ops(std::vector<Op>& ops);
void add_quantization_ops(std::vector<Op>& ops);
void add_quantized_function_ops(std::vector<Op>& ops);

namespace network {

// The checks pass for an omitted input, and for whatever is still unknown.
void expect_dtype(const Inference& op, size_t input, const char* name, DType dtype);
void expect_shape(const Inference& op, size_t input, const char* name, const Shape& shape);
// The input has this shape, and the element type of input 0.
void expect_operand(const Inference& op, size_t input, const char* name, const Shape& shape);
// The input broadcasts to `target` without widening it.
void expect_broadcasts_to(const Inference& op, size_t input, const char* name, const Type& target);
// A factor of an integer product. Its zero point, two inputs on, is one number or has this shape.
void expect_bytes(const Inference& op, size_t input, const std::optional<Shape>& zero_point);

// The type's shape, or else `rank` unknown dimensions.
Shape shape_or_unknown(const Type& type, size_t rank);

// `own`, and those that every sliding window has.
Attributes window_attributes(Attributes own);

// The format rule of an op whose input 0 and output 0 are images, in its "data_format" or NCHW.
void anchor_images(Node node, const FormatRule& rule);

}  // namespace network
}  // namespace graft::ops
