// Ops that compute each element from the matching ones of their inputs.
#include "basic/elements.h"
#include "common/formats.h"

namespace graft::ops {
namespace {

using namespace basic;

constexpr Arity unary{1};
constexpr Arity binary{2};
constexpr Arity variadic{1, Arity::any};

Type broadcast_inputs(const Inference& op, DType dtype) {
  Shape shape;
  for (size_t i = 0; i < op.input_count(); ++i) {
    const Type input = op.input(i);
    if (!input.has_rank()) return Type(dtype);
    shape = broadcast(shape, input.shape());
  }
  return {dtype, shape};
}

DType dtype_of_inputs(const Inference& op, const Accepted& accepted, size_t first = 0) {
  DType dtype = DType::undefined;
  for (size_t i = first; i < op.input_count(); ++i)
    dtype = common_dtype(dtype, input_of(op, i, accepted).dtype());
  return dtype;
}

// The inputs and the output have one element type.
Type uniform_output(const Inference& op, const Accepted& accepted) {
  return broadcast_inputs(op, dtype_of_inputs(op, accepted));
}

Op elementwise(std::string_view name, Arity inputs, const Attributes& attributes,
               const std::function<Type(const Inference&)>& output) {
  constexpr std::string_view commutative[] = {"Add",        "Mul",       "Min",       "Max", "Sum",
                                              "Mean",       "Equal",     "And",       "Or",  "Xor",
                                              "BitwiseAnd", "BitwiseOr", "BitwiseXor"};
  uint32_t traits = GRAFT_TRAIT_PURE | GRAFT_TRAIT_ELEMENTWISE;
  if (std::ranges::contains(commutative, name)) traits |= GRAFT_TRAIT_COMMUTATIVE;
  return {.name = std::string(name),
          .inputs = inputs,
          .attributes = attributes,
          .traits = traits,
          .infer =
              [output, rule = element_rule(name)](const Inference& op) {
                op.set_output(0, apply_element_rule(rule, op, output(op)));
              },
          .formats = share_format_with_inputs};
}

Op uniform(std::string_view name, Arity inputs, const Accepted& accepted,
           const Attributes& attributes = {}) {
  return elementwise(name, inputs, attributes,
                     [&accepted](const Inference& op) { return uniform_output(op, accepted); });
}

Op predicate(std::string_view name, Arity inputs, const Accepted& accepted,
             const Attributes& attributes = {}) {
  return elementwise(name, inputs, attributes, [&accepted](const Inference& op) {
    return uniform_output(op, accepted).with_dtype(DType::boolean);
  });
}

Type pow_output(const Inference& op) {
  input_of(op, 1, numbers);
  return broadcast_inputs(op, input_of(op, 0, numbers).dtype());
}

Type bit_shift_output(const Inference& op) {
  require_choice(op, "direction", {"LEFT", "RIGHT"});
  return uniform_output(op, integers);
}

Type gelu_output(const Inference& op) {
  require_choice(op, "approximate", {"none", "tanh"});
  return uniform_output(op, floats);
}

Type where_output(const Inference& op) {
  input_of(op, 0, bools);
  return broadcast_inputs(op, dtype_of_inputs(op, tensors, 1));
}

Type clip_output(const Inference& op) {
  const Type x = input_of(op, 0, numbers);
  for (size_t bound = 1; bound < op.input_count(); ++bound)
    if (op.has_input(bound)) common_dtype(x.dtype(), scalar_input(op, bound, numbers).dtype());
  return x.without_contents();
}

Type prelu_output(const Inference& op) {
  const Type x = op.input(0);
  const Type both = uniform_output(op, numbers);
  require(!both.has_rank() || !differ(both.shape(), x.shape()), "the slope, ", op.input(1),
          ", does not broadcast to ", x);
  return x.without_contents();
}

void add_arithmetic(std::vector<Op>& ops) {
  for (const char* name : {"Add", "Sub", "Mul", "Div"})
    ops.push_back(uniform(name, binary, numbers));
  for (const char* name : {"Min", "Max", "Sum"}) ops.push_back(uniform(name, variadic, numbers));
  for (const char* name : {"Abs", "Neg", "Sign"}) ops.push_back(uniform(name, unary, numbers));
  for (const char* name : {"Floor", "Ceil", "Round", "Reciprocal", "Sqrt",  "Exp",  "Log",  "Expm1",
                           "Log1p", "Erf",  "Sin",   "Cos",        "Tan",   "Asin", "Acos", "Atan",
                           "Sinh",  "Cosh", "Tanh",  "Asinh",      "Acosh", "Atanh"})
    ops.push_back(uniform(name, unary, floats));
  ops.push_back(uniform("Mean", variadic, floats));
  ops.push_back(elementwise("Pow", binary, {}, pow_output));
  ops.push_back(uniform("Mod", binary, numbers, {{"fmod", 0}}));
}

void add_logic(std::vector<Op>& ops) {
  for (const char* name : {"Less", "LessOrEqual", "Greater", "GreaterOrEqual"})
    ops.push_back(predicate(name, binary, numbers));
  for (const char* name : {"And", "Or", "Xor"}) ops.push_back(uniform(name, binary, bools));
  for (const char* name : {"BitwiseAnd", "BitwiseOr", "BitwiseXor"})
    ops.push_back(uniform(name, binary, integers));
  ops.push_back(predicate("Equal", binary, comparables));
  ops.push_back(predicate("IsNaN", unary, floats));
  ops.push_back(
      predicate("IsInf", unary, floats, {{"detect_negative", 1}, {"detect_positive", 1}}));
  ops.push_back(uniform("Not", unary, bools));
  ops.push_back(uniform("BitwiseNot", unary, integers));
  ops.push_back(elementwise("BitShift", binary, {Attribute("direction")}, bit_shift_output));
  ops.push_back(elementwise("Where", {3}, {}, where_output));
}

void add_activations(std::vector<Op>& ops) {
  for (const char* name : {"Sigmoid", "HardSwish", "Softplus", "Softsign", "Mish"})
    ops.push_back(uniform(name, unary, floats));
  for (const char* name : {"Elu", "Celu", "ThresholdedRelu", "Swish"})
    ops.push_back(uniform(name, unary, floats, {{"alpha", 1.0f}}));
  ops.push_back(uniform("Relu", unary, numbers));
  ops.push_back(uniform("LeakyRelu", unary, floats, {{"alpha", 0.01f}}));
  ops.push_back(uniform("Selu", unary, floats, {{"alpha", 1.67326319f}, {"gamma", 1.05070102f}}));
  ops.push_back(uniform("HardSigmoid", unary, floats, {{"alpha", 0.2f}, {"beta", 0.5f}}));
  ops.push_back(uniform("Shrink", unary, numbers, {{"bias", 0.0f}, {"lambd", 0.5f}}));
  ops.push_back(elementwise("Gelu", unary, {{"approximate", "none"}}, gelu_output));
  ops.push_back(elementwise("Clip", {1, 3}, {}, clip_output));
  ops.push_back(elementwise("PRelu", binary, {}, prelu_output));
}

}  // namespace

void add_elementwise_ops(std::vector<Op>& ops) {
  add_arithmetic(ops);
  add_logic(ops);
  add_activations(ops);
}

}  // namespace graft::ops
