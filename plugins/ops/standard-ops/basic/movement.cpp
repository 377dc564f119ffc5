// Ops that move boxes of elements.
#include "basic/elements.h"
#include "common/axes.h"
#include "common/formats.h"

namespace graft::ops {
namespace {

using namespace basic;

void infer_transpose(const Inference& op) {
  const Type input = input_of(op, 0, tensors);
  const Ints perm = op.ints("perm");
  if (!input.has_rank() && perm.empty()) return op.set_output(0, Type(input.dtype()));
  const Shape shape = input.has_rank() ? input.shape() : unknown_shape(perm.size());
  op.set_output(0, input.with_shape(permute(shape, transpose_permutation(perm, shape.size()))));
}

void permute_format(Node node, const FormatRule& rule) {
  const Type output = node.output().type();
  if (!output.has_rank()) return;
  rule.permute(Port::input(0), Port::output(0),
               transpose_permutation(node.ints("perm"), output.rank()));
}

// For a short output whose inputs lie end to end.
Type with_joined_elements(const Inference& op, const Type& output) {
  Shape joined;
  bool knows_any = false;
  for (size_t i = 0; i < op.input_count(); ++i) {
    const Type input = op.input(i);
    if (!input.is_static()) return output;
    const auto elements = short_elements(input);
    knows_any = knows_any || elements;
    joined.append(elements ? Shape(elements->begin(), elements->end())
                           : unknown_shape(input.count().value()));
  }
  return knows_any ? output.with_elements(joined) : output;
}

void infer_concat(const Inference& op) {
  DType dtype = DType::undefined;
  std::optional<Shape> shape;
  size_t axis = 0;
  Dim length = 0;
  for (size_t i = 0; i < op.input_count(); ++i) {
    const Type input = input_of(op, i, tensors);
    dtype = common_dtype(dtype, input.dtype());
    if (!input.has_rank()) {
      length = Dim::unknown();
      continue;
    }
    const Shape dims = input.shape();
    if (!shape) {
      shape = dims;
      axis = normalize_axis(op.integer("axis"), dims.size());
    }
    require(dims.size() == shape->size(), "shapes ", *shape, " and ", dims, " differ in rank");
    length = length + dims[axis];
    for (size_t other = 0; other < dims.size(); ++other) {
      if (other == axis) continue;
      const auto dim = unify((*shape)[other], dims[other]);
      require(dim.has_value(), "shapes ", *shape, " and ", dims, " differ on axis ", other);
      (*shape)[other] = *dim;
    }
  }
  if (!shape) return op.set_output(0, Type(dtype));
  (*shape)[axis] = length;
  const Type output(dtype, *shape);
  op.set_output(0, axis == 0 && is_short(output) ? with_joined_elements(op, output) : output);
}

Dims split_sizes(const Inference& op, Dim length) {
  const size_t parts = op.output_count();
  const auto count = static_cast<int64_t>(parts);
  if (op.has_input(1)) return listed_dims(op, 1).value_or(Dims(parts, Dim::unknown()));
  require(!op.has("num_outputs") || op.integer("num_outputs") == count,
          "num_outputs is not the number of outputs, ", count);
  Dims sizes(parts, ceil_div(length, count));
  sizes.back() = length - sizes.front() * (count - 1);
  return sizes;
}

void infer_split(const Inference& op) {
  const Type input = input_of(op, 0, tensors);
  const int64_t axis = op.integer("axis");
  const Dim length = input.dim(axis);
  const Dims sizes = split_sizes(op, length);
  require(sizes.size() == op.output_count(), "there are ", sizes.size(), " sizes for ",
          op.output_count(), " outputs");
  Dim total = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    require(sizes[i].range().second >= 0, "a length of ", length, " does not split into ", sizes);
    total = total + sizes[i];
    if (input.has_rank()) {
      Shape shape = input.shape();
      shape[normalize_axis(axis, shape.size())] = sizes[i];
      op.set_output(i, input.with_shape(shape));
    } else {
      op.set_output(i, Type(input.dtype()));
    }
  }
  require(!differ(total, length), "a length of ", length, " does not split into ", sizes);
}

void share_format_with_outputs(Node node, const FormatRule& rule) {
  for (size_t i = 0; i < node.output_count(); ++i) rule.share(Port::input(0), Port::output(i));
}

void infer_slice(const Inference& op) {
  const Type input = input_of(op, 0, tensors);
  const auto starts = listed_dims(op, 1);
  const auto ends = listed_dims(op, 2);
  const auto axes = listed_numbers(op, 3);
  const auto steps = listed_numbers(op, 4);
  if (!input.has_rank() || !starts || !ends || !axes || !steps)
    return op.set_output(0, with_unknown_dims(input));

  const SliceWindow window = slice_window(input.shape(), *starts, *ends, *axes, *steps);
  Type output = input.with_shape(window.sizes);
  const auto elements = short_elements(input);
  if (elements && input.has_rank(1) && is_static(window.first) && is_static(window.sizes)) {
    Shape taken;
    for (int64_t i = 0; i < window.sizes[0].value(); ++i)
      taken.push_back(elements->at(window.first[0].value() + i * window.steps[0]));
    output = output.with_elements(taken);
  }
  op.set_output(0, output);
}

void infer_pad(const Inference& op) {
  require_choice(op, "mode", {"constant", "reflect", "edge", "wrap"});
  const Type input = input_of(op, 0, tensors);
  if (op.has_input(2)) common_dtype(input.dtype(), scalar_input(op, 2, tensors).dtype());
  const auto pads = listed_dims(op, 1);
  const auto axes = listed_numbers(op, 3);
  if (!input.has_rank() || !pads || !axes) return op.set_output(0, with_unknown_dims(input));

  Shape shape = input.shape();
  const auto [before, after] = pad_margins(shape.size(), *pads, *axes);
  for (size_t i = 0; i < shape.size(); ++i) {
    const Dim kept = shape[i] + min(before[i], 0) + min(after[i], 0);
    shape[i] = shape[i] + before[i] + after[i];
    const bool is_constant = op.text("mode") == "constant";
    require((is_constant ? shape[i] : kept).range().second >= 0, "pads ", *pads,
            " crop more than there is of ", input);
    require(!kept.is(0) || !differ(shape[i], 0) || is_constant,
            "an empty axis can only be padded with a constant");
  }
  op.set_output(0, input.with_shape(shape));
}

void infer_expand(const Inference& op) {
  const Type input = input_of(op, 0, tensors);
  const auto wanted = listed_shape(op, 1);
  if (!input.has_rank() || !wanted) return op.set_output(0, Type(input.dtype()));
  const Type output = input.with_shape(broadcast(input.shape(), *wanted));
  const auto elements = is_short(output) ? broadcast_elements(input, output.shape()) : std::nullopt;
  op.set_output(0, elements ? output.with_elements(*elements) : output);
}

void infer_tile(const Inference& op) {
  const Type input = input_of(op, 0, tensors);
  auto shape = listed_shape(op, 1);
  if (!shape) return op.set_output(0, with_unknown_dims(input));
  require(!input.has_rank() || input.has_rank(shape->size()), "repeats ", *shape, " do not fit ",
          input);
  for (size_t i = 0; i < shape->size(); ++i)
    (*shape)[i] = (*shape)[i] * input.dim(static_cast<int64_t>(i));
  op.set_output(0, input.with_shape(*shape));
}

struct Image {
  Type type;
  Dim batch, channels, height, width, block;
};

Image blocked_image(const Inference& op) {
  const Type input = input_of(op, 0, tensors);
  const int64_t block = op.integer("blocksize");
  require(!input.has_rank() || input.has_rank(4), "the input is ", input, "; it must have 4 axes");
  require(block > 0, "blocksize must be positive");
  require_choice(op, "mode", {"DCR", "CRD"});
  return {input, input.dim(0), input.dim(1), input.dim(2), input.dim(3), block};
}

Dim divide_exactly(Dim size, Dim divisor) {
  const Dim quotient = floor_div(size, divisor);
  require(!differ(quotient * divisor, size), "size ", size, " is no multiple of ", divisor);
  return quotient;
}

void infer_depth_to_space(const Inference& op) {
  const auto [type, n, c, h, w, block] = blocked_image(op);
  op.set_output(0, type.with_shape({n, divide_exactly(c, block * block), h * block, w * block}));
}

void infer_space_to_depth(const Inference& op) {
  const auto [type, n, c, h, w, block] = blocked_image(op);
  op.set_output(0, type.with_shape(
                       {n, c * block * block, divide_exactly(h, block), divide_exactly(w, block)}));
}

void anchor_image(Node /*node*/, const FormatRule& rule) {
  rule.anchor(Port::input(0), "NCHW");
  rule.anchor(Port::output(0), "NCHW");
}

}  // namespace

void add_movement_ops(std::vector<Op>& ops) {
  ops.push_back({.name = "Transpose",
                 .attributes = {Attribute("perm")},
                 .infer = infer_transpose,
                 .formats = permute_format});
  ops.push_back({.name = "Concat",
                 .inputs = {1, Arity::any},
                 .attributes = {Attribute("axis")},
                 .infer = infer_concat,
                 .formats = share_format_with_inputs});
  ops.push_back({.name = "Split",
                 .inputs = {1, 2},
                 .outputs = {1, Arity::any},
                 .attributes = {{"axis", 0}, {"num_outputs"}},
                 .value_inputs = {1},
                 .infer = infer_split,
                 .formats = share_format_with_outputs});
  ops.push_back({.name = "Slice",
                 .inputs = {3, 5},
                 .value_inputs = {1, 2, 3, 4},
                 .infer = infer_slice,
                 .formats = share_format_with_first_input});
  ops.push_back({.name = "Pad",
                 .inputs = {2, 4},
                 .attributes = {{"mode", "constant"}},
                 .traits = pure_and_grows,
                 .value_inputs = {1, 3},
                 .infer = infer_pad,
                 .formats = share_format_with_first_input});
  for (const auto& [name, infer] : {std::pair{"Expand", &infer_expand}, {"Tile", &infer_tile}}) {
    ops.push_back({.name = name,
                   .inputs = {2},
                   .traits = pure_and_grows,
                   .value_inputs = {1},
                   .infer = infer,
                   .formats = share_format_with_first_input});
  }
  ops.push_back({.name = "DepthToSpace",
                 .attributes = {{"blocksize"}, {"mode", "DCR"}},
                 .infer = infer_depth_to_space,
                 .formats = anchor_image});
  ops.push_back({.name = "SpaceToDepth",
                 .attributes = {{"blocksize"}, {"mode", "DCR"}},
                 .infer = infer_space_to_depth,
                 .formats = anchor_image});
}

}  // namespace graft::ops
