#include "common/patterns.h"
#include "expansions.h"

namespace graft::functions {
namespace {

Expansions all_expansions() {
  Expansions table;
  add_standard_expansions(table);
  add_quantized_expansions(table);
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
    rules.push_back({row.first, [&row](Rewriter&, Node node) { return expand(node, row.second); }});
  run.apply(rules);
}

}  // namespace
}  // namespace graft::functions

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "expand-functions",
       .summary = "Rewrites the ops that have no kernel as formulas of others",
       .run = graft::functions::expand_functions}));
}
