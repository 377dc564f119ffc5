#include "common/patterns.h"
#include "expansions.h"

namespace graft::functions {
namespace {

Expansions all_expansions() {
  Expansions table;
  add_standard_expansions(table);
  add_quantized_expansions(table);
  add_packing_expansions(table);
  add_transformer_expansions(table);
  add_microsoft_expansions(table);
  add_microsoft_attention_expansions(table);
  return table;
}

bool expand(Node node, Expansion expansion) {
  const Function function(node);
  std::vector<Value> wanted = node.outputs();
  std::erase_if(wanted, [&](Value output) { return !function.is_wanted(output.index()); });
  if (wanted.empty()) {
    Rewriter::erase(node);
    return true;
  }
  const Exprs results = expansion(function);
  if (results.empty()) return false;
  for (const Value output : wanted) {
    const size_t index = output.index();
    require(index < results.size() && results[index], "output ", index,
            " is not implemented for these inputs");
    Rewriter::replace(output, results[index]);
  }
  return true;
}

void expand_functions(const PassRun& run) {
  static const Expansions table = all_expansions();
  // Most models have none of these ops, and should not pay for matching each rule at each node.
  const auto is_function = [](Node node) { return table.contains(node.op()); };
  const auto has_function = [&](Graph graph) {
    return std::ranges::any_of(graph.nodes(), is_function);
  };
  if (std::ranges::none_of(run.graph().with_subgraphs(), has_function)) return;

  std::vector<Rule> rules;
  for (const auto& row : table)
    rules.push_back({row.first, [&](Rewriter&, Node node) {
                       return run.executor_of(node).empty() && expand(node, row.second);
                     }});
  run.apply(rules);
}

void lower(const PassRun& run) {
  Expansions table;
  add_classifier_lowerings(table);
  add_layer_lowerings(table);
  add_product_lowerings(table);
  add_window_lowerings(table);
  const auto lower_node = [&](Rewriter&, Node node) {
    const auto found = table.find(node.op());
    if (found == table.end()) return false;
    const Type x = node.input(0).type();
    return x.dtype() == DType::f32 && x.has_rank() && expand(node, found->second);
  };
  run.apply({{"", lower_node, "lowered"}});
}

}  // namespace
}  // namespace graft::functions

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "expand-functions",
       .summary = "Rewrites the ops that have no kernel as formulas of others",
       .run = graft::functions::expand_functions}));
  registry.add(graft::before_layouts(
      {.name = "expand-functions.lower",
       .summary = "Rewrites the rarer float32 layers as formulas of those with fast kernels",
       .run = graft::functions::lower}));
}
