#include "common/liveness.h"
#include "common/patterns.h"
#include "work.h"

namespace graft {
namespace {

// A constant with the contents that inference has found for the value; false if it has not.
Value known_contents(const Builder& builder, Value value) {
  const Type type = value.type();
  if (const Tensor tensor = type.constant()) return builder.constant(tensor);
  const auto integers = type.integers();
  if (!integers || !type.is_static() || !type.count().is(std::ssize(*integers))) return {};

  const Value constant = builder.constant(type.dtype(), sizes_of(type.shape()));
  const Tensor tensor = constant.constant();
  if (type.dtype() == DType::i64)
    std::copy(integers->begin(), integers->end(), tensor.data<int64_t>());
  if (type.dtype() == DType::i32)
    std::copy(integers->begin(), integers->end(), tensor.data<int32_t>());
  if (type.dtype() == DType::boolean)
    std::copy(integers->begin(), integers->end(), tensor.data<bool>());
  return constant;
}

// Gather(Shape(x: f32[n,3]), 1)  =>  3
bool fold_known_outputs(Rewriter& rewriter, Node node) {
  bool fired = false;
  for (const Value output : node.outputs()) {
    const Value constant = output.use_count() > 0 ? known_contents(rewriter, output) : Value();
    if (!constant) continue;
    Rewriter::replace(output, constant);
    fired = true;
  }
  return fired;
}

// The operand of the subgraph's node that the host has bound to this argument, so that weights are
// shared and not copied.
Value bound_operand(Value argument) {
  const Tensor bound = argument.type().constant();
  if (!bound) return {};
  for (const Value operand : argument.graph().parent().inputs()) {
    const Tensor tensor = operand.constant();
    if (tensor && tensor.count() > 0 && tensor.data() == bound.data()) return operand;
  }
  return {};
}

// If(c, 2) graph(a) { Neg(a) }  =>  If(c, 2) graph(a) { Neg(2) }
void fold_known_arguments(const PassRun& run) {
  for (const Graph graph : run.graph().with_subgraphs()) {
    if (!graph.parent() || !graph.parent().fault().empty()) continue;
    for (const Value argument : graph.arguments()) {
      if (argument.use_count() == 0) continue;
      run.rewrite("argument", graph, [argument](Rewriter& rewriter) {
        Value constant = bound_operand(argument);
        if (!constant) constant = known_contents(rewriter, argument);
        if (constant) Rewriter::replace(argument, constant);
        return static_cast<bool>(constant);
      });
    }
  }
}

bool is_foldable(Node node) {
  if (!node.has_trait(GRAFT_TRAIT_PURE) || !node.subgraphs().empty() ||
      node.has_trait(GRAFT_TRAIT_MAKES_DEAD | GRAFT_TRAIT_ACCEPTS_DEAD))
    return false;
  for (const Value input : node.inputs())
    if (input && !input.constant()) return false;
  bool is_used = false;
  for (const Value output : node.outputs()) {
    if (is_container(output.dtype())) return false;
    // It waits for infer-shapes to say how large it is.
    if (node.has_trait(GRAFT_TRAIT_GROWS) && !output.type().is_static()) return false;
    is_used |= output.use_count() > 0;
  }
  return is_used;
}

// Of the values whose size is known, each once. A double cannot overflow.
double total_bytes(std::vector<Value> values) {
  std::ranges::sort(values, {}, &Value::raw);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  double total = 0;
  for (const Value value : values) {
    if (!value || !value.type().is_static()) continue;
    auto bytes = static_cast<double>(size_of(value.dtype()));
    for (const Dim dim : value.type().shape()) bytes *= static_cast<double>(dim.value());
    total += bytes;
    if (value.dtype() != DType::string || !value.constant()) continue;
    for (const GraftString& text : value.constant().span<GraftString>())
      total += static_cast<double>(text.size);
  }
  return total;
}

// What a file saves when the node goes: of a constant that others read too, only this node's share.
double freed_bytes(Node node) {
  double total = 0;
  for (const Value input : node.inputs())
    if (input) total += total_bytes({input}) / static_cast<double>(input.use_count());
  return total;
}

// Add(1, 2)  =>  3
bool evaluate(const PassRun& run, Node node) {
  if (!is_foldable(node)) return false;
  const bool for_file = run.options().flag("for_file");
  // Runtimes make integer kernels of the nodes between these.
  if (for_file && (node.is("QuantizeLinear") || node.is("DequantizeLinear"))) return false;
  const double limit = (for_file ? freed_bytes(node) : total_bytes(node.inputs())) +
                       static_cast<double>(run.options().integer("max_growth"));
  if (total_bytes(node.outputs()) > limit || takes_long(node)) return false;

  std::vector<Value> constants;
  try {
    constants = run.evaluate(node, std::string(run.options().text("executor")));
  } catch (const Error& error) {
    // The node may lie on a branch that no run takes.
    log(GRAFT_LOG_DEBUG, "constant-fold leaves \"", node.name(), "\": ", error.what());
    return false;
  }
  if (total_bytes(constants) > limit) return false;
  Rewriter::replace(node, constants);
  return true;
}

void constant_fold(const PassRun& run) {
  fold_known_arguments(run);
  Liveness liveness(run.graph());
  run.apply({liveness.only_if_live({"", fold_known_outputs, "known contents"}),
             {"", [&run](Rewriter&, Node node) { return evaluate(run, node); }, "evaluate"}});
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "constant-fold",
       .summary = "Computes at compile time what does not depend on the inputs",
       .run = graft::constant_fold,
       .options = {{"executor", "generic"}, {"for_file", false}, {"max_growth", 16 << 20}}}));
}
