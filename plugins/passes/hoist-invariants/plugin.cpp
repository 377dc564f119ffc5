// y = Loop(n, x, k) graph(a, k) { return f(a, g(k)) }
//   =>  y = If(n > 0) { Loop(n, x, g(k)) graph(a, h) { return f(a, h) } } else { x }
//
// The If is there because `g` may fail, or be slow, for operands on which the loop does not run.
#include <unordered_set>

#include "common/dataflow.h"
#include "common/liveness.h"
#include "common/loop_ports.h"
#include "common/patterns.h"
#include "common/truth.h"

namespace graft {
namespace {

using Values = std::vector<Value>;

LoopPorts ports_of(Node loop) {
  if (loop.is("Loop")) return LoopPorts::of_loop(loop);
  return loop.is("Scan") ? LoopPorts::of_scan(loop) : LoopPorts::of_while(loop);
}

bool is_movable(Node node) {
  return node.has_trait(GRAFT_TRAIT_PURE) && node.fault().empty() && node.subgraphs().empty() &&
         node.control_inputs().empty() &&
         !node.has_trait(GRAFT_TRAIT_MAKES_DEAD | GRAFT_TRAIT_ACCEPTS_DEAD);
}

// Views and sizes cost an iteration nothing, and small values next to nothing.
bool is_costly(Value value) {
  constexpr int64_t most_free_items = 16;
  for (const char* view : {"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
    if (value.producer(view)) return false;
  return !value.producer().has_trait(GRAFT_TRAIT_READS_SHAPES) &&
         (!value.type().is_static() || value.type().count().value() > most_free_items);
}

// What every iteration of a loop computes alike.
struct Invariants {
  explicit Invariants(Node loop) {
    const LoopPorts ports = ports_of(loop);
    const Graph body = loop.subgraph(ports.body);
    const Values arguments = body.arguments();
    std::unordered_set<Value> fixed;
    for (size_t i = ports.first_invariant(); i < arguments.size(); ++i) fixed.insert(arguments[i]);
    const auto is_fixed = [&](Value value) { return fixed.contains(value); };
    const auto varies = [&](Value value) { return value && !value.constant() && !is_fixed(value); };

    // A node of constants alone is one that constant-fold has chosen to leave.
    for (const Node node : body.nodes()) {
      const Values inputs = node.inputs();
      if (!is_movable(node) || std::ranges::any_of(inputs, varies) ||
          std::ranges::none_of(inputs, is_fixed))
        continue;
      nodes.push_back(node);
      for (const Value output : node.outputs()) {
        fixed.insert(output);
        if (output.use_count() > 0 && is_costly(output)) costly.push_back(output);
      }
    }
  }

  std::vector<Node> nodes;  // Producers first.
  Values costly;            // Of their outputs. The rest are computed wherever they are needed.
};

// Asking a While's condition once more must change nothing, and the old loop must be able to go.
bool can_guard(Node loop) {
  return (!loop.is("While") || std::ranges::all_of(loop.subgraph(0).nodes(), is_movable)) &&
         Waiters(loop.graph()).of(loop).empty();
}

// Whether the loop has a first iteration.
Value starts(const Builder& builder, Node loop) {
  const auto is_positive = [&](Value count) {
    return builder.add("Greater", {count, builder.scalar(int64_t{0})});
  };
  if (loop.is("While")) return builder.inline_graph(loop.subgraph(0), loop.inputs()).at(0);
  Value answer = builder.scalar(true);
  if (loop.is("Scan")) {
    const Value scanned = loop.input(ports_of(loop).first_sliced());
    answer = is_positive(builder.add("Shape", {scanned}, {{"end", 1}}));
  } else {
    if (loop.input(0)) answer = is_positive(loop.input(0));
    if (loop.input(1)) answer = builder.add("And", {answer, loop.input(1)});
  }
  // As a condition, any tensor that is no scalar and has elements would be true.
  return builder.add("Reshape", {answer, builder.list(Sizes())});
}

// A copy of a subgraph with an argument more for each hoisted value, which stands in for it.
Graph with_arguments(const Builder& builder, Graph source, const Values& hoisted) {
  const Builder copy = builder.subgraph();
  std::unordered_map<Value, Value> values;
  for (const Values& list : {source.arguments(), hoisted})
    for (const Value value : list)
      Builder::copy_labels(value, values[value] = copy.argument(value.type()));

  // Copying overwrites the entries of the hoisted values, so their twins are replaced afterwards.
  const auto arguments = values;
  copy.copy_nodes(source.nodes(), values);
  for (const Value result : source.results())
    copy.result(result.constant() ? result : values.at(result));
  for (const Value value : hoisted)
    if (value.graph() == source)
      for (const Use& use : values.at(value).uses())
        Rewriter(copy.graph()).set_use(use, arguments.at(value));
  return copy.graph();
}

// A branch of the If, whose arguments are the loop's inputs.
struct Branch {
  Branch(const Builder& outer, Node loop) : builder(outer.subgraph()), inputs(loop.inputs()) {
    for (Value& input : inputs) {
      if (!input || input.constant()) continue;
      const Value argument = builder.argument(input.type());
      Builder::copy_labels(std::exchange(input, argument), argument);
    }
  }

  Builder builder;
  Values inputs;
};

Graph running(const Builder& outer, Node loop, const Invariants& invariants) {
  auto [builder, inputs] = Branch(outer, loop);
  const LoopPorts ports = ports_of(loop);
  std::unordered_map<Value, Value> values;
  for (const Value argument : loop.subgraph(ports.body).arguments())
    if (argument.index() >= ports.first_invariant()) values[argument] = inputs[argument.index()];
  builder.copy_nodes(invariants.nodes, values);

  NodeSpec spec{std::string(loop.op()), inputs, loop.attributes(), loop.output_count()};
  spec.name = loop.name();
  spec.origin = loop;
  for (const Value value : invariants.costly) spec.inputs.push_back(values.at(value));
  for (const Graph subgraph : loop.subgraphs())
    spec.subgraphs.push_back(with_arguments(builder, subgraph, invariants.costly));
  for (const Value output : builder.add(spec).outputs()) builder.result(output);
  return builder.graph();
}

// What a loop gives after no iterations.
Graph idle(const Builder& outer, Node loop) {
  const auto [builder, inputs] = Branch(outer, loop);
  const LoopPorts ports = ports_of(loop);
  for (const Value output : loop.outputs())
    builder.result(output.index() < ports.carried
                       ? inputs[ports.header + output.index()]
                       : builder.constant(output.dtype(), empty_stack_shape(output.type())));
  return builder.graph();
}

bool hoist(Rewriter& rewriter, Node loop) {
  const Invariants invariants(loop);
  const auto is_typed = [](Value output) { return output.dtype() != DType::undefined; };
  if (invariants.costly.empty() || !std::ranges::all_of(loop.outputs(), is_typed) ||
      !can_guard(loop))
    return false;

  NodeSpec guard{.op = "If",
                 .inputs = {starts(rewriter, loop)},
                 .output_count = loop.output_count(),
                 .subgraphs = {running(rewriter, loop, invariants), idle(rewriter, loop)},
                 .control_inputs = loop.control_inputs(),
                 .origin = loop};
  for (const Value input : loop.inputs())
    if (input && !input.constant()) guard.inputs.push_back(input);
  Rewriter::replace(loop, rewriter.add(guard).outputs());
  return true;
}

// False unless the value is row `i` of an invariant in iteration `i`, and the Loop takes all rows.
Value scanned_by(Value row, Node loop) {
  const Node gather = private_producer(row, "Gather");
  if (!gather || gather.integer("axis") != 0) return {};
  const Values arguments = row.graph().arguments();
  const Value rows = gather.input(0);
  const Value proceeds = row.graph().results().at(0);
  const auto trips = loop.input(0) ? loop.input(0).type().elements() : std::nullopt;
  const bool takes_all = trips && same(trips->at(0), rows.type().dim(0)) &&
                         (proceeds == arguments[1] || known_truth(proceeds.type()).value_or(false));
  return takes_all && gather.input(1) == arguments[0] && rows.is_argument() &&
                 rows.index() >= ports_of(loop).first_invariant()
             ? rows
             : Value();
}

// MatMul(Gather(x, i), w)  =>  Gather(MatMul(x, w), i), whose product `hoist` then takes out.
// One product reads the weights once, where the loop would read them for each row.
bool multiply_all_rows(Rewriter& rewriter, Node product) {
  const Node loop = product.graph().parent();
  if (!loop.is("Loop") || !loop.fault().empty() || !is_movable(product)) return false;
  const Value rows = scanned_by(product.input(0), loop);
  const Value bias = product.input(2);
  if (!rows || !rows.type().has_rank(3) || !product.input(1).constant() ||
      !product.input(1).type().has_rank(2) || (product.is("Gemm") && product.flag("transA")) ||
      (bias && !(bias.constant() && bias.type().has_rank(1))) || !can_guard(loop))
    return false;

  NodeSpec whole = rewriter.spec_of(product);
  whole.inputs[0] = rewriter.add("Flatten", {rows}, {{"axis", 2}});
  const Value flat = rewriter.add(whole).output();
  const Value shape = rewriter.add("Concat",
                                   {rewriter.add("Shape", {rows}, {{"end", 2}}),
                                    rewriter.list(Sizes{flat.type().dim(1).value()})},
                                   {{"axis", 0}});
  const Value products = rewriter.add("Reshape", {flat, shape}, {{"allowzero", 1}});
  Rewriter::replace(product, rewriter.add("Gather", {products, rows.graph().arguments()[0]}));
  return true;
}

void hoist_invariants(const PassRun& run) {
  const auto has_loop = [](Graph graph) { return graph.parent().is("Loop"); };
  if (std::ranges::any_of(run.graph().with_subgraphs(), has_loop))
    run.apply({{"MatMul", multiply_all_rows, "all rows"}, {"Gemm", multiply_all_rows, "all rows"}});
  // A dead While never asks its condition, which might fail.
  Liveness liveness(run.graph());
  run.apply({{"Loop", hoist}, {"Scan", hoist}, liveness.only_if_live({"While", hoist})});
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "hoist-invariants",
       .summary = "Computes once, before a loop, what all its iterations would compute alike",
       .run = graft::hoist_invariants}));
}
