// Ops that make a tensor from a few numbers.
#include <cmath>

#include "basic/rules.h"
#include "common/convert.h"

namespace graft::ops {
namespace {

using namespace basic;

Dim only_element(const Type& type) {
  const auto elements = short_elements(type);
  return elements && elements->size() == 1 ? elements->front() : Dim::unknown();
}

void infer_constant_of_shape(const Inference& op) {
  const Type value = op.has_input(1) ? scalar_input(op, 1, tensors) : Type(DType::f32);
  const auto shape = listed_shape(op, 0);
  if (!shape) return op.set_output(0, Type(value.dtype()));
  Type output = value.with_shape(*shape);
  if (is_short(output))
    output = output.with_elements(Shape::filled(output.count().value(), only_element(value)));
  op.set_output(0, output);
}

// Exact for a constant of any integer type, and symbolic for a size.
Dim integer_scalar(const Type& type) {
  return type.constant() ? Dim(first_element<int64_t>(type.constant())) : only_element(type);
}

Type integer_range(DType dtype, Dim start, Dim limit, Dim delta) {
  require(!delta.is(0), "delta is zero");
  if (!delta.is_static()) return {dtype, unknown_shape(1)};
  const int64_t sign = delta.value() > 0 ? 1 : -1;
  const Type output(dtype, {max(ceil_div((limit - start) * sign, delta * sign), 0)});
  if (!is_short(output)) return output;
  Shape elements;
  for (int64_t i = 0; i < output.count().value(); ++i) elements.push_back(start + delta * i);
  return output.with_elements(elements);
}

Dim float_range_length(Tensor start, Tensor limit, Tensor delta) {
  if (!start || !limit || !delta) return Dim::unknown();
  const double distance = first_element<double>(limit) - first_element<double>(start);
  const double length = std::ceil(distance / first_element<double>(delta));
  require(std::isfinite(length) && length < 0x1p62, "the range has no end");
  return static_cast<int64_t>(std::max(length, 0.0));
}

void infer_range(const Inference& op) {
  const Type start = scalar_input(op, 0, numbers);
  const Type limit = scalar_input(op, 1, numbers);
  const Type delta = scalar_input(op, 2, numbers);
  const DType dtype = common_dtype(common_dtype(start.dtype(), limit.dtype()), delta.dtype());
  if (is_integer(dtype)) {
    return op.set_output(0, integer_range(dtype, integer_scalar(start), integer_scalar(limit),
                                          integer_scalar(delta)));
  }
  op.set_output(
      0, {dtype, {float_range_length(start.constant(), limit.constant(), delta.constant())}});
}

void infer_one_hot(const Inference& op) {
  const Type positions = input_of(op, 0, numbers);
  const Dim depth = integer_scalar(scalar_input(op, 1, numbers));
  const Type values = input_of(op, 2, tensors);
  require(depth.range().second >= 0, "the depth is negative");
  require(!differ(values.count(), 2), "the values are ", values, "; there must be two");
  if (!positions.has_rank()) return op.set_output(0, Type(values.dtype()));
  Shape shape = positions.shape();
  shape.insert(normalize_axis(op.integer("axis"), shape.size() + 1), depth);
  op.set_output(0, values.with_shape(shape));
}

DType stated_dtype(const Inference& op, DType otherwise, const Accepted& accepted) {
  const DType dtype = op.has("dtype") ? dtype_from_number(op.integer("dtype")) : otherwise;
  require(dtype == DType::undefined || accepted.contains(dtype), "the output would be ", dtype,
          "; it must be ", accepted.name);
  return dtype;
}

void infer_eye_like(const Inference& op) {
  const Type like = input_of(op, 0, tensors);
  require(!like.has_rank() || like.has_rank(2), "the input is ", like, "; it must be a matrix");
  op.set_output(0, {stated_dtype(op, like.dtype(), numbers_or_bools), {like.dim(0), like.dim(1)}});
}

void infer_multinomial(const Inference& op) {
  const Type logits = input_of(op, 0, floats);
  require(!logits.has_rank() || (logits.has_rank(2) && !logits.dim(1).is(0)), "the input is ",
          logits, "; it must be a matrix with a column for each class");
  const int64_t draws = op.integer("sample_size");
  require(draws >= 0, "attribute \"sample_size\" is negative");
  op.set_output(0, {stated_dtype(op, DType::i32, indices), {logits.dim(0), draws}});
}

// Not pure: every run draws anew.
Op random(const char* name, Attributes attributes) {
  return {.name = name,
          .inputs = {0},
          .attributes = attributes.set({"dtype", DType::f32}).set("seed").set("shape"),
          .traits = GRAFT_TRAIT_GROWS,
          .infer = [](const Inference& op) {
            const Ints shape = op.ints("shape");
            for (const int64_t size : shape)
              require(size >= 0, "shape ", shape, " has a negative size");
            op.set_output(0, {stated_dtype(op, DType::f32, floats), shape});
          }};
}

Op random_like(const char* name, Attributes attributes) {
  return {.name = name,
          .attributes = attributes.set("dtype").set("seed"),
          .traits = GRAFT_TRAIT_READS_SHAPES,
          .infer = [](const Inference& op) {
            const Type like = input_of(op, 0, tensors);
            op.set_output(0, like.with_dtype(stated_dtype(op, like.dtype(), floats)));
          }};
}

}  // namespace

void add_generating_ops(std::vector<Op>& ops) {
  ops.push_back({.name = "ConstantOfShape",
                 .inputs = {1, 2},
                 .traits = pure_and_grows,
                 .value_inputs = {0},
                 .infer = infer_constant_of_shape});
  ops.push_back({.name = "Range",
                 .inputs = {3},
                 .attributes = {{"stash_type", 1}},
                 .traits = pure_and_grows,
                 .value_inputs = {0, 1, 2},
                 .infer = infer_range});
  ops.push_back({.name = "OneHot",
                 .inputs = {3},
                 .attributes = {{"axis", -1}},
                 .traits = pure_and_grows,
                 .value_inputs = {1},
                 .infer = infer_one_hot});
  ops.push_back({.name = "EyeLike",
                 .attributes = {{"dtype"}, {"k", 0}},
                 .traits = pure_and_grows | GRAFT_TRAIT_READS_SHAPES,
                 .infer = infer_eye_like});
  const Attributes uniform{{"low", 0.0F}, {"high", 1.0F}};
  const Attributes normal{{"mean", 0.0F}, {"scale", 1.0F}};
  ops.push_back(random("RandomUniform", uniform));
  ops.push_back(random("RandomNormal", normal));
  ops.push_back(random_like("RandomUniformLike", uniform));
  ops.push_back(random_like("RandomNormalLike", normal));
  ops.push_back({.name = "Multinomial",
                 .attributes = {{"dtype", DType::i32}, {"sample_size", 1}, {"seed"}},
                 .traits = GRAFT_TRAIT_GROWS,
                 .infer = infer_multinomial});
}

}  // namespace graft::ops
