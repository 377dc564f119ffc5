#include "chain.h"

#include <unordered_set>

#include "common/axis_order.h"
#include "common/strided.h"

namespace graft::opencl {
namespace {

// Each takes 80 bytes of arguments, and a device need allow only 1,024.
constexpr size_t most_sources = 10;

enum class Takes : uint8_t { floats, anything };

// `$0` is input 0, and `{alpha}` a float attribute.
struct Formula {
  std::string_view text;
  Takes takes = Takes::floats;
};

const auto& formulas() {
  using enum Takes;
  static const std::unordered_map<std::string_view, Formula> table{
      {"Abs", {"fabs($0)"}},
      {"Add", {"$0 + $1"}},
      {"And", {"$0 && $1", anything}},
      {"BatchNormalization", {"($0 - $3) * $1 * rsqrt($4 + {epsilon}) + $2"}},
      {"BiasAdd", {"$0 + $1"}},
      {"Cast", {"$0", anything}},
      {"Ceil", {"ceil($0)"}},
      {"Clip", {"smaller(larger($0, $1), $2)"}},
      {"Cos", {"cos($0)"}},
      {"Div", {"$0 / $1"}},
      {"Elu", {"$0 < 0 ? {alpha} * expm1($0) : $0"}},
      {"Equal", {"$0 == $1", anything}},
      {"Erf", {"erf($0)"}},
      {"Exp", {"exp($0)"}},
      {"Floor", {"floor($0)"}},
      {"Gelu", {"$0 / 2 * erfc(-$0 * M_SQRT1_2_F)"}},
      {"Greater", {"$0 > $1", anything}},
      {"GreaterOrEqual", {"$0 >= $1", anything}},
      {"HardSigmoid", {"smaller(larger({alpha} * $0 + {beta}, 0), 1)"}},
      {"HardSwish", {"$0 * smaller(larger($0 / 6 + 0.5f, 0), 1)"}},
      {"IsNaN", {"isnan($0)"}},
      {"LeakyRelu", {"$0 < 0 ? {alpha} * $0 : $0"}},
      {"Less", {"$0 < $1", anything}},
      {"LessOrEqual", {"$0 <= $1", anything}},
      {"Log", {"log($0)"}},
      {"Max", {"larger($0, $1)"}},
      {"Min", {"smaller($0, $1)"}},
      {"Mul", {"$0 * $1"}},
      {"Neg", {"-$0"}},
      {"Not", {"!$0", anything}},
      {"Or", {"$0 || $1", anything}},
      {"PRelu", {"$0 >= 0 ? $0 : $0 * $1"}},
      {"Pow", {"pow($0, $1)"}},
      {"Reciprocal", {"1 / $0"}},
      {"Relu", {"larger($0, 0)"}},
      {"Round", {"rint($0)"}},
      {"Sigmoid", {"1 / (1 + exp(-$0))"}},
      {"Sin", {"sin($0)"}},
      {"Softplus", {"larger($0, 0) + log1p(exp(-fabs($0)))"}},
      {"Sqrt", {"sqrt($0)"}},
      {"Sub", {"$0 - $1"}},
      {"Sum", {"$0 + $1"}},
      {"Swish", {"$0 / (1 + exp(-{alpha} * $0))"}},
      {"Tanh", {"tanh($0)"}},
      {"Where", {"$0 ? $1 : $2", anything}},
  };
  return table;
}

const Formula* formula_of(Node node) {
  static const Formula tanh_gelu{
      "$0 / 2 * (1 + tanh(0.7978845608f * ($0 + 0.044715f * $0 * $0 * $0)))"};
  if (node.is("Gelu") && node.text("approximate") == "tanh") return &tanh_gelu;
  const auto found = formulas().find(node.op());
  return found == formulas().end() ? nullptr : &found->second;
}

bool has_channel_operands(Node node) { return node.is("BatchNormalization") || node.is("BiasAdd"); }

bool is_elementwise(Node node) {
  const Formula* formula = formula_of(node);
  if (!formula || node.output_count() != 1) return false;
  if (formula->takes == Takes::floats &&
      !std::ranges::all_of(node.inputs(), [](Value x) { return !x || x.dtype() == DType::f32; }))
    return false;
  // OpenCL leaves a float beyond an integer's range undefined.
  if (node.is("Cast"))
    return !is_float(node.input(0).dtype()) || !is_integer(node.output().dtype());
  if (node.is("Max") || node.is("Min") || node.is("Sum")) return node.input_count() == 2;
  if (node.is("BatchNormalization") && node.flag("training_mode")) return false;
  return !has_channel_operands(node) || node.input(0).type().rank() >= 2;
}

std::string expression_of(Node node, const std::vector<std::string>& inputs) {
  const std::string_view formula = formula_of(node)->text;
  std::string text;
  for (size_t i = 0; i < formula.size(); ++i) {
    if (formula[i] == '$') {
      const size_t input = formula[++i] - '0';
      // Only Clip's bounds can be omitted.
      text += node.input(input) ? inputs[input] : input == 1 ? "-INFINITY" : "INFINITY";
    } else if (formula[i] == '{') {
      const size_t first = std::exchange(i, formula.find('}', i)) + 1;
      text += literal(node.real(std::string(formula.substr(first, i - first)).c_str()));
    } else {
      text += formula[i];
    }
  }
  return node.output().dtype() == DType::boolean ? cat('(', text, ") != 0") : text;
}

Kernel compile_chain(const Group& group) {
  return {[chain = Chain(group, {})](const Preparation& op) { op.run(chain.prepare(op)); }};
}

}  // namespace

bool Chain::extends(const std::vector<Node>& group, Node next) {
  if (!is_elementwise(next)) return false;
  const bool follows_product = !formula_of(group.front());
  const Value head = group.front().output();
  if (follows_product &&
      (next.output().dtype() != DType::f32 || !same_shape(head.type(), next.output().type())))
    return false;

  std::unordered_set<Value> known{Value()};
  for (const Node member : group) known.insert(member.output());
  size_t sources = 1;  // The addend.
  const auto count_sources = [&](Node node) {
    for (const Value input : node.inputs()) sources += known.contains(input) ? 0 : 1;
  };
  std::for_each(group.begin() + (follows_product ? 1 : 0), group.end(), count_sources);
  count_sources(next);
  // A member's result has the place of the element at hand, which is not that of a channel.
  for (size_t i = 1; has_channel_operands(next) && i < next.input_count(); ++i)
    if (known.contains(next.input(i))) return false;
  return sources <= most_sources;
}

Chain::Chain(const Group& group, const Addend& addend) : device_(group.device) {
  const char* result_type = type_name(group.nodes.back().output().dtype());
  std::string parameters = cat("int count, ", result_type, "* y");
  std::string body = "if (item >= count) return;\n";
  size_t variables = 0;
  const auto define = [&](DType dtype, const std::string& expression) {
    std::string name = cat('v', variables++);
    body += cat("const ", type_name(dtype), ' ', name, " = ", expression, ";\n");
    return name;
  };
  const auto load = [&](DType dtype, const Operand& operand, size_t axes_after) {
    const std::string name = cat('x', sources_.size());
    sources_.push_back({operand, axes_after});
    parameters += cat(", const ", type_name(dtype), "* ", name, ", Walk ", name, "_walk");
    return define(dtype, cat(name, "[locate(", name, "_walk, item)]",
                             dtype == DType::boolean ? " != 0" : ""));
  };

  std::unordered_map<Value, std::string> names;
  std::span<const Node> nodes = group.nodes;
  if (!formula_of(group.first())) {
    nodes = nodes.subspan(1);
    if (nodes.empty() && !addend.operand) return;
    std::string product = "y[item]";
    if (addend.operand)
      product += cat(" + ", literal(addend.factor), " * ",
                     load(DType::f32, addend.operand, addend.axes_after));
    names[group.first().output()] = define(DType::f32, product);
  }
  for (const Node node : nodes) {
    std::vector<std::string> inputs;
    for (const Value input : node.inputs()) {
      const bool is_by_channel =
          !inputs.empty() && has_channel_operands(node) && !AxisOrder(node).channels_last();
      if (is_by_channel) {
        inputs.push_back(
            load(input.dtype(), group.operand(input), node.output().type().rank() - 2));
        continue;
      }
      if (input && !names.contains(input))
        names[input] = load(input.dtype(), group.operand(input), 0);
      inputs.push_back(names[input]);
    }
    names[node.output()] = define(node.output().dtype(), expression_of(node, inputs));
  }
  routine_ =
      &device_.build(parameters, cat(body, "y[item] = ", names[group.nodes.back().output()], ';'));
}

Chain::Run Chain::prepare(const Preparation& op) const {
  if (!routine_) return [](const Call&) {};
  const Sizes shape = op.output().shape();
  std::vector<Walk> walks;
  walks.reserve(sources_.size());
  for (const auto& [operand, axes_after] : sources_) {
    Sizes own = operand.shape(op);
    own.append(Sizes::filled(axes_after, 1));
    walks.emplace_back(shape, broadcast_strides(own, shape.size()));
  }
  return [this, walks](const Call& call) {
    std::vector<Argument> arguments{call.output().count(), call.output().data()};
    for (size_t i = 0; i < walks.size(); ++i)
      arguments.insert(arguments.end(), {sources_[i].operand.data(call), walks[i]});
    device_.launch(*routine_, call.output().count(), arguments);
  };
}

void add_chains(Methods& methods) {
  for (const auto& [op, formula] : formulas()) methods[op] = {is_elementwise, compile_chain, true};
}

}  // namespace graft::opencl
