// If(x: f32[], ...)  =>  If(Not(Equal(x, 0)), ...), and the same for the result of While's
// condition
#include "common/dataflow.h"
#include "common/patterns.h"
#include "common/truth.h"

namespace graft {
namespace {

// In the number's own type: a cast to an integer would make 0.5 and 2^32 false.
Value is_not_zero(const Builder& builder, Value number) {
  const uint64_t zero = 0;
  const Value is_zero = builder.add("Equal", {number, builder.constant(number.dtype(), {}, &zero)});
  return builder.add("Not", {is_zero});
}

Value as_bool(const Builder& builder, Value condition) {
  const Type type = condition.type();
  if (!type.has_rank()) return builder.add("Truth", {condition});
  if (type.rank() > 0) return is_not_zero(builder, builder.add("Size", {condition}));
  switch (type.dtype()) {
    case DType::boolean: return condition;
    case DType::string: return is_not_zero(builder, builder.add("StringLength", {condition}));
    // Equal takes no complex numbers, and float8_e8m0 has no zero.
    case DType::c64:
    case DType::c128:
    case DType::f8e8m0: return builder.add("Truth", {condition});
    default: return is_not_zero(builder, condition);
  }
}

struct Condition {
  Value value;
  Use use;
};

Condition condition_of(Node node) {
  if (node.is("If")) {
    require(static_cast<bool>(node.input(0)), "it has no condition");
    return {node.input(0), {node, 0}};
  }
  require(node.subgraphs().size() == 2, "it has no condition subgraph before its body");
  const std::vector<Value> results = node.subgraph(0).results();
  require(results.size() == 1, "its condition subgraph has ", results.size(),
          " results and needs 1");
  return {results[0], {Node(), 0}};
}

void convert(const PassRun& run, Node node, DType wanted) {
  const Condition condition = condition_of(node);
  const Type type = condition.value.type();
  require_truth_value(type.dtype());
  // A value with no type comes from a fault, which the host reports.
  if (type.dtype() == DType::undefined || (type.dtype() == wanted && type.has_rank(0))) return;
  run.rewrite(std::string(node.op()), condition.value.graph(), [&](Rewriter& rewriter) {
    Value truth = as_bool(rewriter, condition.value);
    if (wanted != DType::boolean) truth = rewriter.add("Cast", {truth}, {{"to", wanted}});
    rewriter.set_use(condition.use, truth);
    return true;
  });
}

// Rules see only nodes that can run, and this pass must also explain those that cannot.
void cond(const PassRun& run) {
  const std::string_view name = run.options().text("type");
  require(name == "bool" || name == "int32", "the option \"type\" is \"", name,
          "\"; it must be \"bool\" or \"int32\"");
  for (const Graph graph : inner_graphs_first(run.graph())) {
    for (const Node node : graph.nodes()) {
      if (!node.is("If") && !node.is("While")) continue;
      try {
        convert(run, node, name == "bool" ? DType::boolean : DType::i32);
      } catch (const Error& error) {
        fail(describe(node), ": ", error.what());
      }
    }
  }
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "cond",
       .summary = "Converts the condition of each If and While to one kind of scalar",
       .run = graft::cond,
       .options = {{"type", "bool"}}}));
}
