// Arithmetic, reductions and products.
#include "draft.h"

namespace graft::tensorflow {
namespace {

constexpr const char* same_names[] = {
    "Abs",        "Acos",       "Acosh",      "Asin",      "Asinh", "Atan", "Atanh", "Ceil",
    "Cos",        "Cosh",       "Elu",        "Equal",     "Erf",   "Exp",  "Floor", "Greater",
    "Less",       "Log",        "Mul",        "Neg",       "Pow",   "Relu", "Round", "Selu",
    "Sigmoid",    "Sign",       "Sin",        "Sinh",      "Sqrt",  "Sub",  "Tan",   "Tanh",
    "Softplus",   "Softsign",   "BitwiseAnd", "IsInf",     "Add",   "Div",  "Range", "Softmax",
    "LogSoftmax", "Reciprocal", "BitwiseOr",  "BitwiseXor"};

constexpr std::pair<const char*, const char*> other_names[] = {{"AddV2", "Add"},
                                                               {"AddN", "Sum"},
                                                               {"RealDiv", "Div"},
                                                               {"Inv", "Reciprocal"},
                                                               {"Maximum", "Max"},
                                                               {"Minimum", "Min"},
                                                               {"Rint", "Round"},
                                                               {"IsNan", "IsNaN"},
                                                               {"LogicalAnd", "And"},
                                                               {"LogicalOr", "Or"},
                                                               {"LogicalNot", "Not"},
                                                               {"Invert", "BitwiseNot"},
                                                               {"SelectV2", "Where"},
                                                               {"LessEqual", "LessOrEqual"},
                                                               {"GreaterEqual", "GreaterOrEqual"}};

constexpr std::pair<const char*, const char*> reductions[] = {
    {"Sum", "ReduceSum"}, {"Mean", "ReduceMean"},       {"Prod", "ReduceProd"},
    {"Max", "ReduceMax"}, {"Min", "ReduceMin"},         {"Any", "ReduceMax"},
    {"All", "ReduceMin"}, {"EuclideanNorm", "ReduceL2"}};

Value square(const Draft& op, Value x) { return op.add("Mul", {x, x}); }
Value is_zero(const Draft& op, Value x) { return op.add("Equal", {x, op.number(0)}); }
Value is_negative(const Draft& op, Value x) { return op.add("Less", {x, op.number(0)}); }

// Has the divisor's sign.
Value floor_mod(const Draft& op) {
  if (is_integer(op.dtype())) return op.add("Mod", op.inputs);
  const Value rest = op.add("Mod", op.inputs, {{"fmod", 1}});
  const Value agrees = op.add("Equal", {is_negative(op, rest), is_negative(op, op.input(1))});
  return op.add("Where", {op.add("Or", {agrees, is_zero(op, rest)}), rest,
                          op.add("Add", {rest, op.input(1)})});
}

Value floor_div(const Draft& op) {
  if (is_float(op.dtype())) return op.add("Floor", {op.add("Div", op.inputs)});
  return op.add("Div", {op.add("Sub", {op.input(0), floor_mod(op)}), op.input(1)});
}

Value truncate_div(const Draft& op) {
  const Value ratio = op.add("Div", op.inputs);
  if (is_integer(op.dtype())) return ratio;
  return op.add("Where",
                {is_negative(op, ratio), op.add("Ceil", {ratio}), op.add("Floor", {ratio})});
}

// Zero wherever the second input is.
Translation without_nan(const char* name) {
  return [name](const Draft& op) {
    return op.add("Where", {is_zero(op, op.input(1)), op.number(0), op.add(name, op.inputs)});
  };
}

// Kahan's way: log(u) * x / (u - 1) undoes the rounding of u = 1 + x.
Value log1p(const Draft& op) {
  const Value x = op.input(0);
  const Value u = op.add("Add", {x, op.number(1)});
  const Value rounded = op.add("Sub", {u, op.number(1)});
  const Value log = op.add("Log", {u});
  const Value corrected = op.add("Mul", {log, op.add("Div", {x, rounded})});
  return op.add("Where", {is_zero(op, rounded), x,
                          op.add("Where", {op.add("Equal", {rounded, x}), log, corrected})});
}

// tanh(x / 2) * (exp(x) + 1) is as exact near zero as elsewhere.
Value expm1(const Draft& op) {
  const Value half = op.add("Mul", {op.input(0), op.number(0.5)});
  return op.add("Mul",
                {op.add("Tanh", {half}), op.add("Add", {op.add("Exp", op.inputs), op.number(1)})});
}

Value matrix_product(const Draft& op) {
  if (!op.flag("transpose_a") && !op.flag("transpose_b")) return op.add("MatMul", op.inputs);
  return op.add("Gemm", op.inputs,
                {{"transA", op.flag("transpose_a")}, {"transB", op.flag("transpose_b")}});
}

Value transposed_matrices(const Draft& op, Value x) {
  if (!x.type().has_rank()) return op.add("Einsum", {x}, {{"equation", "...ij->...ji"}});
  Sizes perm;
  while (perm.size() < x.type().rank()) perm.push_back(static_cast<int64_t>(perm.size()));
  std::swap(perm.back(), perm[perm.size() - 2]);
  return op.transpose(x, perm);
}

Value batched_product(const Draft& op) {
  const Value a = op.flag("adj_x") ? transposed_matrices(op, op.input(0)) : op.input(0);
  const Value b = op.flag("adj_y") ? transposed_matrices(op, op.input(1)) : op.input(1);
  return op.add("MatMul", {a, b});
}

Translation reduction(const char* name) {
  return [name](const Draft& op) {
    return op.add(name, op.inputs,
                  {{"keepdims", op.flag("keep_dims")}, {"noop_with_empty_axes", 1}});
  };
}

Value arg_extreme(const Draft& op) {
  const Value places =
      op.add(std::string(op.node.op), {op.input(0)}, {{"axis", op.fixed(1)}, {"keepdims", 0}});
  return op.cast(places, op.dtype("output_type", DType::i64));
}

Translation cumulative(const char* name) {
  return [name](const Draft& op) {
    return op.add(name, op.inputs,
                  {{"exclusive", op.flag("exclusive")}, {"reverse", op.flag("reverse")}});
  };
}

Translation random(const char* name) {
  return [name](const Draft& op) {
    const Value zero = op.number(0, op.dtype("dtype"));
    return op.add(name, {op.add("ConstantOfShape", {op.input(0), zero})});
  };
}

void add_formulas(Translations& table) {
  table.insert({
      {"Cast",
       [](const Draft& op) { return op.add("Cast", op.inputs, {{"to", op.dtype("DstT")}}); }},
      {"Square", [](const Draft& op) { return square(op, op.input(0)); }},
      {"SquaredDifference", [](const Draft& op) { return square(op, op.add("Sub", op.inputs)); }},
      {"Rsqrt", [](const Draft& op) { return op.add("Reciprocal", {op.add("Sqrt", op.inputs)}); }},
      {"Erfc",
       [](const Draft& op) { return op.add("Sub", {op.number(1), op.add("Erf", op.inputs)}); }},
      {"NotEqual", [](const Draft& op) { return op.add("Not", {op.add("Equal", op.inputs)}); }},
      {"IsFinite",
       [](const Draft& op) {
         return op.add("Less", {op.add("Abs", op.inputs),
                                op.number(std::numeric_limits<double>::infinity())});
       }},
      {"Relu6",
       [](const Draft& op) { return op.add("Clip", {op.input(0), op.number(0), op.number(6)}); }},
      {"LeakyRelu",
       [](const Draft& op) {
         return op.add("LeakyRelu", op.inputs, {{"alpha", op.real("alpha", 0.2F)}});
       }},
      {"ClipByValue",
       [](const Draft& op) {
         return op.add("Max", {op.add("Min", {op.input(0), op.input(2)}), op.input(1)});
       }},
      {"Einsum",
       [](const Draft& op) {
         return op.add("Einsum", op.inputs, {{"equation", op.text("equation")}});
       }},
  });
}

}  // namespace

void add_math_ops(Translations& table) {
  for (const char* name : same_names) table.emplace(name, renamed(name));
  for (const auto& [theirs, ours] : other_names) table.emplace(theirs, renamed(ours));
  for (const auto& [theirs, ours] : reductions) table.emplace(theirs, reduction(ours));
  add_formulas(table);
  table.insert({{"FloorMod", floor_mod},
                {"FloorDiv", floor_div},
                {"TruncateDiv", truncate_div},
                {"DivNoNan", without_nan("Div")},
                {"MulNoNan", without_nan("Mul")},
                {"Log1p", log1p},
                {"Expm1", expm1},
                {"MatMul", matrix_product},
                {"Cumsum", cumulative("CumSum")},
                {"Cumprod", cumulative("CumProd")},
                {"RandomUniform", random("RandomUniformLike")},
                {"RandomStandardNormal", random("RandomNormalLike")}});
  translate(table, {"Mod", "TruncateMod"}, renamed("Mod", {{"fmod", 1}}));
  translate(table, {"BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"}, batched_product);
  translate(table, {"ArgMax", "ArgMin"}, arg_extreme);
}

}  // namespace graft::tensorflow
