#include <unordered_set>

#include "common/dataflow.h"
#include "common/liveness.h"
#include "common/patterns.h"
#include "common/reshapes.h"

namespace graft {
namespace {

bool may_be_zero(Dim dim) { return dim.range().first <= 0; }

// Whether -1 is sure to give `target[axis]`, the only size that `folded` does not fix or copy.
bool is_inferable(Node reshape, const std::vector<Dim>& target, const Sizes& folded, size_t axis,
                  bool for_file) {
  const auto is_copied = [&](size_t i) { return i < folded.size() && folded[i] == 0; };
  const Type input = reshape.input(0).type();
  bool copies_zero = false;
  Dim wanted = 1;
  for (size_t i = 0; i < folded.size(); ++i) {
    if (is_copied(i))
      copies_zero |= may_be_zero(input.dim(i));
    else
      wanted = wanted * target[i];
  }
  if (!copies_zero) return true;
  if (for_file) return false;  // Other runtimes infer no size beside a zero.

  // An empty tensor takes many shapes, so the axes that are not copied must account for the size.
  // Nor may the size be a zero that would itself have copied an axis.
  if (!input.has_rank() || (!reshape.flag("allowzero") && may_be_zero(target[axis]))) return false;
  Dim available = 1;
  for (size_t i = 0; i < input.rank(); ++i)
    if (!is_copied(i)) available = available * input.dim(i);
  return same(wanted, available);
}

// Reshape(x: f32[b,s,384], [b,s,12,32])  =>  Reshape(x, [0,0,12,32])
// Reshape(x: f32[b,s,384], [b*s,384])    =>  Reshape(x, [-1,384])
bool fold_reshape(Rewriter& rewriter, Node node, bool for_file) {
  const Type input = node.input(0).type();
  const auto target = node.input(1).type().elements();
  if (!target || node.input(1).constant()) return false;

  Sizes folded;
  std::optional<size_t> inferred;
  for (const Dim dim : *target) {
    const size_t axis = folded.size();
    if (dim.is_static()) {
      if (dim.is(0) && node.flag("allowzero")) return false;
      folded.push_back(dim.value());
    } else if (input.has_rank() && axis < input.rank() && same(dim, input.dim(axis))) {
      folded.push_back(0);
    } else {
      folded.push_back(-1);
      inferred = axis;
    }
  }
  if (std::ranges::count(folded, -1) > 1) return false;
  if (inferred && !is_inferable(node, *target, folded, *inferred, for_file)) return false;
  Rewriter::replace(node, rewriter.add("Reshape", {node.input(0), rewriter.list(folded)}));
  return true;
}

// Shape(MatMul(x: f32[n,8], w: f32[8,4]))  =>  Concat(Shape(x)[0:1], [4])
bool read_from_arguments(Rewriter& rewriter, Value value) {
  const Type type = value.type();
  const auto dims = type.elements();
  if (!dims || dims->empty() || !is_integer(type.dtype()) || value.use_count() == 0) return false;
  if (!type.has_rank(0) && !type.has_rank(1)) return false;

  std::vector<Value> pieces;
  for (const Dim dim : *dims)
    if (!pieces.emplace_back(read_dim(rewriter, dim))) return false;
  Value sizes = pieces.size() == 1 ? pieces[0] : rewriter.add("Concat", pieces, {{"axis", 0}});
  if (type.has_rank(0)) sizes = rewriter.add("Squeeze", {sizes});
  if (type.dtype() != DType::i64) sizes = rewriter.add("Cast", {sizes}, {{"to", type.dtype()}});
  Rewriter::replace(value, sizes);
  return true;
}

// Reading the shape of a computed tensor keeps it alive, and stops its producer from fusing.
void release_measured_tensors(const PassRun& run, Graph graph, Liveness& liveness) {
  std::unordered_set<Value> measurements;
  for (const Node node : graph.nodes()) {
    if (node.is_erased() || node.output_count() != 1 || !node.output().type().elements()) continue;
    if (liveness.may_be_dead(node)) continue;
    const auto inputs = node.inputs();
    const bool measures = std::ranges::any_of(inputs, [&](Value input) {
      return node.has_trait(GRAFT_TRAIT_READS_SHAPES) ? input && input.producer()
                                                      : measurements.contains(input);
    });
    const auto edit = [node](Rewriter& rewriter) {
      return read_from_arguments(rewriter, node.output());
    };
    if (measures && !run.rewrite("Shape", graph, edit)) measurements.insert(node.output());
  }
}

// a = Shape(x: f32[n,8]); b = Shape(Relu(x))  =>  b = a
void share_equal_sizes(const PassRun& run, Graph graph, Liveness& liveness) {
  std::unordered_map<std::string, Value> earliest;
  for (const Node node : graph.nodes()) {
    if (node.is_erased() || node.output_count() != 1 || liveness.may_be_dead(node)) continue;
    const Type type = node.output().type();
    const auto dims = type.elements();
    if (!dims || !type.is_static() || std::ranges::any_of(*dims, &Dim::is_unknown)) continue;
    std::string key = to_string(type);
    for (const Dim dim : *dims) key += cat(' ', dim.raw());
    Value& twin = earliest[key];
    if (!twin || twin.producer().is_erased()) {
      twin = node.output();
      continue;
    }
    run.rewrite("equal sizes", graph, [&](Rewriter&) {
      Rewriter::replace(node, twin);
      return true;
    });
  }
}

void fold_shapes(const PassRun& run) {
  Liveness liveness(run.graph());
  const bool for_file = run.options().flag("for_file");
  run.apply({liveness.only_if_live({"Reshape", [=](Rewriter& rewriter, Node node) {
                                      return fold_reshape(rewriter, node, for_file);
                                    }})});
  // Reading sizes from the arguments helps fusion, but may take more nodes.
  const auto fold = for_file ? share_equal_sizes : release_measured_tensors;
  for (const Graph graph : inner_graphs_first(run.graph())) fold(run, graph, liveness);
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "fold-shapes",
       .summary = "Replaces computed shapes with constants, or reads them from the inputs",
       .run = graft::fold_shapes,
       .options = {{"for_file", false}}}));
}
