#include "rewrites.h"

#include <limits>
#include <utility>

namespace graft::onnx {
namespace {

// Appends axes of size 1 to input 1, so that it broadcasts against input 0 from `axis` on.
void align_at(Draft& node, int64_t axis) {
  const size_t rank = node.required_input(0).type().rank();
  const size_t first = normalize_axis(axis, rank);
  Sizes axes;
  for (size_t i = node.required_input(1).type().rank(); first + i < rank; ++i) axes.push_back(i);
  if (axes.empty()) return;
  node.inputs[1] = node.add_step("Unsqueeze", {node.inputs[1], node.builder.list(axes)});
}

bool only_ones_follow(const Type& type, int64_t axis) {
  if (axis == -1) return true;
  if (!type.has_rank()) return false;
  const Shape rest = type.shape().slice(normalize_axis(axis, type.rank()) + 1);
  return std::ranges::all_of(rest, [](Dim dim) { return dim.is(1); });
}

bool may_shrink(Value scales) {
  if (!scales.constant()) return true;
  const auto factors = scales.constant().to_vector<float>();
  return std::ranges::any_of(factors, [](float factor) { return factor < 1; });
}

}  // namespace

// Add(a: [n,c,h,w], b: [c]) {axis = 1}  =>  Add(a, b: [c,1,1])
void align_second_operand(Draft& binary) {
  if (binary.attributes.has("axis")) align_at(binary, binary.attributes.integer("axis"));
}

// A list of slopes had one for each channel.
void align_slope(Draft& prelu) {
  const Type data = prelu.required_input(0).type();
  if (prelu.required_input(1).type().has_rank(1) && data.has_rank() && data.rank() > 2)
    align_at(prelu, 1);
}

void count_equal_parts(Draft& split) {
  if (!split.input(1)) split.attributes.set({"num_outputs", split.output_count});
}

// Softmax(x) {axis}  =>  Reshape(Softmax(Flatten(x) {axis}), Shape(x))
void flatten_from_axis(Draft& softmax) {
  const Value x = softmax.required_input(0);
  const int64_t axis = softmax.attributes.integer("axis");
  if (only_ones_follow(x.type(), axis)) return;

  const Value rows = softmax.add_step("Flatten", {x}, {{"axis", axis}});
  softmax.inputs = {softmax.add_step(softmax.op, {rows}), softmax.add_step("Shape", {x})};
  softmax.op = "Reshape";
  softmax.attributes = {{"allowzero", 1}};
}

// A negative index was outside the depth, and did not count from its end.
void ignore_negative_indices(Draft& one_hot) {
  Draft& node = one_hot;
  const Value indices = node.add_step("Cast", {node.required_input(0)}, {{"to", DType::i64}});
  const Value is_negative = node.add_step("Less", {indices, node.builder.scalar(int64_t{0})});
  const Value outside = node.builder.scalar(std::numeric_limits<int64_t>::max());
  node.inputs[0] = node.add_step("Where", {is_negative, outside, indices});
}

// With spatial = 0, each element of an image had statistics of its own, as a channel does now.
void normalize_each_activation(Draft& batch_norm) {
  Draft& node = batch_norm;
  if (!node.attributes.has("spatial") || node.attributes.flag("spatial")) return;
  require(node.output_count == 1, "training with spatial = 0 is not supported");
  const Value x = node.required_input(0);
  std::vector flat{node.add_step("Flatten", {x})};
  for (size_t i = 1; i < node.inputs.size(); ++i)
    flat.push_back(node.add_step("Reshape", {node.required_input(i), node.ints({-1})}));
  node.inputs = {node.add_step(node.op, flat, node.attributes.erase("spatial")),
                 node.add_step("Shape", {x})};
  node.op = "Reshape";
  node.attributes = {{"allowzero", 1}};
}

// An empty tensor stood for an input that could not yet be omitted.
void omit_empty_inputs(Draft& resize) {
  for (size_t i = 1; i < resize.inputs.size(); ++i)
    if (resize.inputs[i] && resize.inputs[i].type().count().is(0)) resize.inputs[i] = {};
}

// Resize(x, scales)  =>  Resize(x, _, scales) {coordinate_transformation_mode = "asymmetric"}
// The nearest element lay below on an axis that grew, and above on one that shrank.
void resize_asymmetrically(Draft& resize) {
  const Value x = resize.required_input(0);
  const Value scales = resize.required_input(1);
  Attributes& attributes = resize.attributes;
  attributes.set({"coordinate_transformation_mode", "asymmetric"}).set({"nearest_mode", "floor"});
  resize.inputs = {x, {}, scales};
  const bool is_nearest = !attributes.has("mode") || attributes.text("mode") == "nearest";
  if (!is_nearest || !may_shrink(scales)) return;

  const Value one = resize.builder.scalar(1.0F);
  const Value grown =
      resize.add_step("Resize", {x, {}, resize.add_step("Max", {scales, one})}, attributes);
  resize.inputs = {grown, {}, resize.add_step("Min", {scales, one})};
  attributes.set({"nearest_mode", "ceil"});
}

// Gemm(a, b, c)  =>  MatMul(a, b) * alpha + c * beta
// Since opset 29, `a` may have any rank. Passes and executors can still count on two matrices.
void spell_out_unless_matrices(Draft& gemm) {
  const Value a = gemm.required_input(0);
  const Value b = gemm.required_input(1);
  if (a.type().has_rank(2)) return;
  const Attributes given = std::exchange(gemm.attributes, {});
  const auto is_set = [&](const char* name) { return given.has(name) && given.flag(name); };
  const auto factor = [&](const char* name) { return given.has(name) ? given.real(name) : 1; };
  const auto times = [&](Value x, float number) {
    if (number == 1) return x;
    return gemm.add_step("Mul", {x, gemm.add_step("CastLike", {gemm.builder.scalar(number), a})});
  };
  const Value left = is_set("transA") && !a.type().has_rank(1)
                         ? gemm.add_step("Einsum", {a}, {{"equation", "...ij->...ji"}})
                         : a;
  // Either order insists on a matrix.
  const Sizes order = is_set("transB") ? Sizes{1, 0} : Sizes{0, 1};
  const Value right = gemm.add_step("Transpose", {b}, {{"perm", order}});
  const Value product = times(gemm.add_step("MatMul", {left, right}), factor("alpha"));
  const Value c = factor("beta") == 0 ? Value() : gemm.input(2);
  gemm.op = c ? "Add" : "Identity";
  gemm.inputs = {product};
  if (c) gemm.inputs.push_back(times(c, factor("beta")));
}

// The scale and the bias had one element for each group: [a,b]  =>  [a,a,a,b,b,b]
void spread_over_channels(Draft& group_norm) {
  Draft& node = group_norm;
  const Value channels =
      node.add_step("Shape", {node.required_input(0)}, {{"start", 1}, {"end", 2}});
  const Value groups = node.ints({node.attributes.integer("num_groups")});
  const Value shape =
      node.add_step("Concat", {groups, node.add_step("Div", {channels, groups})}, {{"axis", 0}});
  for (const size_t input : {1, 2}) {
    const Value column = node.add_step("Unsqueeze", {node.required_input(input), node.ints({1})});
    node.inputs[input] =
        node.add_step("Reshape", {node.add_step("Expand", {column, shape}), channels});
  }
}

void train_if_statistics_are_wanted(Draft& batch_norm) {
  if (batch_norm.output_count > 1) batch_norm.attributes.set({"training_mode", 1});
}

void fill_omitted_inputs(Draft& resize) {
  for (const size_t input : {1, 2})
    if (!resize.input(input)) resize.set_input(input, resize.builder.constant(DType::f32, {0}));
}

void leave_parts_to_outputs(Draft& split) { split.attributes.erase("num_outputs"); }

void leave_training_to_outputs(Draft& batch_norm) { batch_norm.attributes.erase("training_mode"); }

void require_last_axis(Draft& softmax) {
  require(only_ones_follow(softmax.required_input(0).type(), softmax.origin.integer("axis")),
          "the op works on all the axes from its own on");
}

}  // namespace graft::onnx
