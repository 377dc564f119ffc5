// Reading a size, and giving a value another shape or layout.
#pragma once

#include <graft/pass.h>

namespace graft {

// A one-element list that holds `dim`; false unless it is a number or an argument's dimension.
Value read_dim(const Builder& builder, Dim dim);

// Reshape(value, constant), for a plain value.
Value reshaped(const Builder& builder, Value value, const Sizes& shape, Node origin = {});

// ConvertLayout(value). Either the value or `to` is plain.
Value converted(const Builder& builder, Value value, const Placement& to, Node origin);

// Like Rewriter::replace, but `source` may hold the elements in another static shape. The users
// then declare the shape that they had; a graph's result, which cannot, gets a Reshape.
void replace_across_shapes(const Rewriter& rewriter, Value value, Value source);

}  // namespace graft
