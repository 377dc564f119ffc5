#include "common/patterns.h"

namespace graft {
namespace {

// Each row of the table is multiplied when the model loads, whether or not a run looks it up.
constexpr int64_t most_products = int64_t{1} << 24;

bool is_constant_matrix(Value value) { return value.constant() && value.type().has_rank(2); }

// Whether a Gemm treats every row of its first operand alike.
bool is_row_wise(Node gemm) {
  const Value bias = gemm.input(2);
  return !gemm.flag("transA") &&
         (!bias || (bias.constant() && (bias.type().rank() < 2 || bias.type().dim(0).is(1))));
}

// MatMul(Gather(table, i), w)  =>  Gather(MatMul(table, w), i), whose product is a constant
bool multiply_table(Rewriter& rewriter, Node product) {
  const Node lookup = product.input(0).producer("Gather");
  if (!lookup || lookup.output().only_user() != product) return false;
  const Value table = lookup.input(0);
  const Value weights = product.input(1);
  if (!is_constant_matrix(table) || normalize_axis(lookup.integer("axis"), 2) != 0 ||
      !is_constant_matrix(weights) || (product.is("Gemm") && !is_row_wise(product)) ||
      table.constant().dim(0) > most_products / std::max<int64_t>(weights.constant().count(), 1))
    return false;

  NodeSpec on_table = rewriter.spec_of(product);
  on_table.inputs[0] = table;
  const Value rows = rewriter.add(on_table).output();
  Rewriter::replace(product, rewriter.add("Gather", {rows, lookup.input(1)}));
  return true;
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      graft::rule_pass("fold-lookups", "Multiplies a small embedding table, in place of its rows",
                       {{"MatMul", graft::multiply_table}, {"Gemm", graft::multiply_table}})));
}
