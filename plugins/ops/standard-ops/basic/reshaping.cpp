// Ops that read a shape, or give the same elements another.
#include "basic/rules.h"
#include "common/axes.h"

namespace graft::ops {
namespace {

using namespace basic;

void infer_shape(const Inference& op) {
  const Type input = input_of(op, 0, tensors);
  if (!input.has_rank()) return op.set_output(0, {DType::i64, unknown_shape(1)});
  const auto end = op.has("end") ? std::optional(op.integer("end")) : std::nullopt;
  const auto [first, last] = reported_axes(op.integer("start"), end, input.rank());
  const Shape dims = input.shape().slice(first, last);
  op.set_output(0, Type(DType::i64, {static_cast<int64_t>(dims.size())}).with_elements(dims));
}

void infer_size(const Inference& op) {
  op.set_output(0, Type(DType::i64, {}).with_elements(Shape{input_of(op, 0, tensors).count()}));
}

void set_reshaped(const Inference& op, const Type& input, const Shape& shape) {
  op.set_output(0, with_elements_of(input.with_shape(shape), input));
}

// The size that -1 stands for. Copied axes cancel first, even empty ones, and then shared symbols:
// [b,s,384] to [0,s,-1,32] gives 12.
Dim missing_size(Shape input, Shape others, const std::vector<size_t>& copied) {
  for (const size_t axis : copied) input[axis] = others[axis] = 1;
  Dim divisor = 1;
  for (const Dim dim : others) {
    Dim* match = std::find_if(input.begin(), input.end(), [&](Dim x) { return same(x, dim); });
    if (dim.is_static() || match == input.end()) {
      divisor = divisor * dim;
    } else {
      *match = 1;
    }
  }
  require(!divisor.is(0), "the size -1 is ambiguous beside a size of zero");
  return floor_div(product(input), divisor);
}

// Whether a symbolic size in a Reshape's target is the output's even when it turns out zero, which
// copies the input's size: then that must be zero too, or missing, which is an error.
bool stands_for_itself(Dim size, const Type& input, size_t axis) {
  if (size.range().first > 0 || (input.has_rank() && axis >= input.rank())) return true;
  const Dim copied = input.dim(static_cast<int64_t>(axis));
  return same(floor_div(copied, size) * size, copied);
}

void infer_reshape(const Inference& op) {
  const Type input = input_of(op, 0, tensors);
  const auto wanted = listed_dims(op, 1);
  if (!wanted) return op.set_output(0, Type(input.dtype()));

  Shape shape(wanted->begin(), wanted->end());
  std::optional<size_t> missing;
  std::vector<size_t> copied;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i].is(-1)) {
      require(!missing, "shape ", *wanted, " has -1 twice");
      missing = i;
      shape[i] = 1;
    } else if (shape[i].is(0) && !op.flag("allowzero")) {
      shape[i] = input.dim(static_cast<int64_t>(i));
      copied.push_back(i);
    } else if (shape[i].range().first < 0) {
      require(!shape[i].is_static(), "shape ", *wanted, " has a negative size");
      shape[i] = Dim::unknown();
    } else if (!op.flag("allowzero") && !stands_for_itself(shape[i], input, i)) {
      shape[i] = Dim::unknown();
    }
  }
  if (missing)
    shape[*missing] =
        input.has_rank() ? missing_size(input.shape(), shape, copied) : Dim::unknown();
  require(!differ(product(shape), input.count()), input, " cannot be reshaped to ", *wanted);
  set_reshaped(op, input, shape);
}

void infer_flatten(const Inference& op) {
  const Type input = input_of(op, 0, tensors);
  if (!input.has_rank()) return set_reshaped(op, input, unknown_shape(2));
  const Shape shape = input.shape();
  const int64_t axis = op.integer("axis");
  const size_t split = axis == static_cast<int64_t>(shape.size())
                           ? shape.size()
                           : normalize_axis(axis, shape.size());
  set_reshaped(op, input, {product(shape.slice(0, split)), product(shape.slice(split))});
}

void infer_squeeze(const Inference& op) {
  const Type input = input_of(op, 0, tensors);
  const auto axes = listed_numbers(op, 1);
  if (!input.has_rank() || !axes) return op.set_output(0, Type(input.dtype()));

  const AxisSet listed = axis_set(*axes, input.rank());
  const Shape dims = input.shape();
  Shape shape;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (op.has_input(1)) {
      require(!listed[i] || !differ(dims[i], 1), "axis ", i, " of ", input, " is not of size 1");
      if (!listed[i]) shape.push_back(dims[i]);
    } else if (!dims[i].is(1)) {
      const bool may_be_one = !dims[i].is_static() && dims[i].range().first <= 1;
      if (may_be_one) return op.set_output(0, Type(input.dtype()));
      shape.push_back(dims[i]);
    }
  }
  set_reshaped(op, input, shape);
}

void infer_unsqueeze(const Inference& op) {
  const Type input = input_of(op, 0, tensors);
  const auto axes = listed_numbers(op, 1);
  if (!input.has_rank() || !axes) return op.set_output(0, Type(input.dtype()));

  const size_t rank = input.rank() + axes->size();
  const AxisSet added = axis_set(*axes, rank);
  Shape shape = input.shape();
  for (size_t i = 0; i < rank; ++i)
    if (added[i]) shape.insert(i, 1);
  set_reshaped(op, input, shape);
}

void share_format_if_unchanged(Node node, const FormatRule& rule) {
  if (same_shape(node.input(0).type(), node.output().type()))
    rule.share(Port::input(0), Port::output(0));
}

}  // namespace

void add_reshaping_ops(std::vector<Op>& ops) {
  constexpr uint32_t reads_shapes = GRAFT_TRAIT_PURE | GRAFT_TRAIT_READS_SHAPES;
  ops.push_back({.name = "Shape",
                 .attributes = {{"start", 0}, {"end"}},
                 .traits = reads_shapes,
                 .infer = infer_shape});
  ops.push_back({.name = "Size", .traits = reads_shapes, .infer = infer_size});
  ops.push_back({.name = "Reshape",
                 .inputs = {2},
                 .attributes = {{"allowzero", 0}},
                 .value_inputs = {1},
                 .infer = infer_reshape,
                 .formats = share_format_if_unchanged});
  ops.push_back({.name = "Flatten", .attributes = {{"axis", 1}}, .infer = infer_flatten});
  ops.push_back({.name = "Squeeze", .inputs = {1, 2}, .value_inputs = {1}, .infer = infer_squeeze});
  ops.push_back(
      {.name = "Unsqueeze", .inputs = {2}, .value_inputs = {1}, .infer = infer_unsqueeze});
}

}  // namespace graft::ops
