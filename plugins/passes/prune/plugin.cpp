#include <unordered_set>

#include "common/dataflow.h"
#include "common/liveness.h"

namespace graft {
namespace {

// A node with no outputs is there for its effect.
bool is_unused(Node node) {
  const size_t count = node.output_count();
  for (size_t i = 0; i < count; ++i)
    if (node.output(i).use_count() > 0) return false;
  return count > 0;
}

void erase_unused_nodes(const PassRun& run, Graph graph) {
  std::unordered_set<Node> awaited;
  std::vector<Node> users_first = graph.nodes();
  std::reverse(users_first.begin(), users_first.end());
  for (const Node node : users_first) {
    if (!node.is_erased() && is_unused(node) && !awaited.contains(node)) {
      run.rewrite("unused node", graph, [node](Rewriter&) {
        Rewriter::erase(node);
        return true;
      });
    }
    if (node.is_erased()) continue;
    for (const Node control : node.control_inputs()) awaited.insert(control);
  }
}

// From this input on, operands go unchanged to the last arguments of each subgraph.
size_t first_invariant(Node node) {
  if (node.is("Loop")) return 2 + node.integer("num_carried");
  if (node.is("While")) return node.integer("num_carried");
  if (node.is("Scan")) return node.integer("num_states") + node.integer("num_scan_inputs");
  return 1;
}

// What a node with subgraphs needs to keep.
struct Ports {
  std::vector<bool> inputs;
  std::vector<bool> outputs;
};

bool is_branch(Node node) { return node.is("If") || node.is("Case"); }
bool is_loop(Node node) { return node.is("Loop") || node.is("Scan") || node.is("While"); }

Ports needed_ports(Node node, Liveness& liveness) {
  Ports needed{std::vector(node.input_count(), true), std::vector(node.output_count(), true)};
  if (is_branch(node) && !is_unused(node))
    for (const Value output : node.outputs())
      needed.outputs[output.index()] = output.use_count() > 0;

  std::vector<bool> read(node.input_count());
  for (const Graph subgraph : node.subgraphs()) {
    const auto arguments = subgraph.arguments();
    for (size_t i = first_invariant(node); i < read.size(); ++i)
      if (arguments.at(arguments.size() + i - read.size()).use_count() > 0) read[i] = true;
  }
  for (size_t i = first_invariant(node); i < read.size(); ++i)
    needed.inputs[i] = read[i] || liveness.may_be_dead(node.input(i));
  return needed;
}

// Aligns the two lists at their ends; an item with no flag is kept.
std::vector<Value> keep(const std::vector<Value>& values, const std::vector<bool>& flags) {
  std::vector<Value> kept;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t from_end = values.size() - i;
    if (from_end > flags.size() || flags[flags.size() - from_end]) kept.push_back(values[i]);
  }
  return kept;
}

Graph copy_with(const Builder& builder, Graph source, const Ports& needed) {
  const Builder copy = builder.subgraph();
  std::vector<Value> arguments(source.arguments().size());
  for (const Value argument : keep(source.arguments(), needed.inputs))
    Builder::copy_labels(argument, arguments[argument.index()] = copy.argument(argument.type()));
  for (const Value result : keep(copy.inline_graph(source, arguments), needed.outputs))
    copy.result(result);
  return copy.graph();
}

// y, unused = If(c, x, unread)  =>  y = If(c, x)
// Loop(n, c, carried, unread)   =>  Loop(n, c, carried), and the same for Scan and While
bool drop_ports(Rewriter& rewriter, Node node, Liveness& liveness) {
  const Ports needed = needed_ports(node, liveness);
  const auto inputs = keep(node.inputs(), needed.inputs);
  const auto outputs = keep(node.outputs(), needed.outputs);
  if (inputs.size() == node.input_count() && outputs.size() == node.output_count()) return false;

  std::vector<Graph> subgraphs;
  for (const Graph source : node.subgraphs())
    subgraphs.push_back(copy_with(rewriter, source, needed));
  const Node narrower = rewriter.add({.op = std::string(node.op()),
                                      .inputs = inputs,
                                      .attributes = node.attributes(),
                                      .output_count = outputs.size(),
                                      .subgraphs = subgraphs,
                                      .control_inputs = node.control_inputs(),
                                      .name = std::string(node.name()),
                                      .executor = std::string(node.executor()),
                                      .origin = node});
  for (const Value output : narrower.outputs()) {
    Builder::copy_labels(outputs[output.index()], output);
    Rewriter::replace(outputs[output.index()], output);
  }
  return true;
}

// A copy of a While's subgraph in which the arguments that are not `carried` come last.
Graph with_carried(const Builder& builder, Graph source, const std::vector<bool>& carried,
                   bool is_body) {
  const Builder copy = builder.subgraph();
  std::vector<Value> arguments(carried.size());
  for (const bool wanted : {true, false})
    for (const Value argument : source.arguments())
      if (carried[argument.index()] == wanted)
        Builder::copy_labels(argument,
                             arguments[argument.index()] = copy.argument(argument.type()));
  const std::vector<Value> results = copy.inline_graph(source, arguments);
  for (size_t i = 0; i < results.size(); ++i)
    if (!is_body || carried[i]) copy.result(results[i]);
  return copy.graph();
}

// TensorFlow carries even the weights round a loop. As invariants, they can be folded and packed.
// y, v = While(x, w) ... graph(a, b) { return f(a, b), b }  =>  y = While(x, w); v = w
bool stop_carrying(Rewriter& rewriter, Node node, Liveness& liveness) {
  const std::vector<Value> arguments = node.subgraph(1).arguments();
  const std::vector<Value> results = node.subgraph(1).results();
  std::vector<bool> carried(arguments.size());
  for (size_t i = 0; i < results.size(); ++i)
    carried[i] = results[i] != arguments[i] ||
                 (node.output(i).use_count() > 0 && liveness.may_be_dead(node));
  const auto count = static_cast<size_t>(std::count(carried.begin(), carried.end(), true));
  if (count == 0 || count == results.size()) return false;

  std::vector<Value> inputs;
  for (const bool wanted : {true, false})
    for (size_t i = 0; i < carried.size(); ++i)
      if (carried[i] == wanted) inputs.push_back(node.input(i));
  const Node narrower =
      rewriter.add({.op = "While",
                    .inputs = inputs,
                    .attributes = {{"num_carried", count}},
                    .output_count = count,
                    .subgraphs = {with_carried(rewriter, node.subgraph(0), carried, false),
                                  with_carried(rewriter, node.subgraph(1), carried, true)},
                    .control_inputs = node.control_inputs(),
                    .name = std::string(node.name()),
                    .executor = std::string(node.executor()),
                    .origin = node});
  size_t next = 0;
  for (const Value output : node.outputs()) {
    const size_t index = output.index();
    if (carried[index]) Builder::copy_labels(output, narrower.output(next));
    Rewriter::replace(output, carried[index] ? narrower.output(next++) : node.input(index));
  }
  return true;
}

// Inner graphs come first, since what they stop reading frees operands of the graph around them.
// Returns whether a subgraph was narrowed, which may leave more of its nodes unused.
bool prune_once(const PassRun& run, Liveness& liveness) {
  bool narrowed = false;
  for (const Graph graph : inner_graphs_first(run.graph())) {
    erase_unused_nodes(run, graph);
    for (const Node node : graph.nodes()) {
      if (node.subgraphs().empty() || (!is_branch(node) && !is_loop(node))) continue;
      if (node.is_erased() || !node.fault().empty() || is_unused(node)) continue;
      narrowed |= run.rewrite("unused ports", graph, [&](Rewriter& rewriter) {
        return drop_ports(rewriter, node, liveness) ||
               (node.is("While") && stop_carrying(rewriter, node, liveness));
      });
    }
  }
  return narrowed;
}

void prune(const PassRun& run) {
  Liveness liveness(run.graph());
  while (prune_once(run, liveness)) {
  }
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::Pass{.name = "prune",
                           .summary = "Removes nodes, operands and outputs that nothing needs",
                           .run = graft::prune,
                           .needs = {"edges-agree"}});
}
