#include <numeric>

#include "chains.h"
#include "common/axis_order.h"
#include "common/liveness.h"
#include "common/patterns.h"
#include "sequences.h"

namespace graft {
namespace {

// Identity(x)  =>  x
bool bypass(Rewriter&, Node node) {
  Rewriter::replace(node, node.input(0));
  return true;
}

// Op(x, ...)  =>  x, where the op does nothing
Rule bypass_if(std::string op, const std::function<bool(Node)>& does_nothing) {
  return {std::move(op), [does_nothing](Rewriter& rewriter, Node node) {
            return does_nothing(node) && bypass(rewriter, node);
          }};
}

bool all_equal(const std::optional<std::vector<int64_t>>& items, int64_t number) {
  return items && std::ranges::count(*items, number) == std::ssize(*items);
}

bool keeps_dtype(Node node) { return node.input(0).dtype() == node.output().dtype(); }
bool keeps_shape(Node node) { return same_shape(node.input(0).type(), node.output().type()); }
bool has_one_input(Node node) { return node.input_count() == 1; }
bool pads_nothing(Node node) { return all_equal(constant_integers(node.input(1)), 0); }

// A negative step keeps the shape too, but reverses the axis.
bool slices_nothing(Node node) {
  return keeps_shape(node) && (!node.input(4) || all_equal(constant_integers(node.input(4)), 1));
}

bool drops_nothing(Node node) {
  const Value training = node.input(2);
  const Value mask = node.output(1);
  return (!training || all_equal(constant_integers(training), 0)) &&
         (!mask || mask.use_count() == 0);
}

// x * 1, x / 1, x + 0, x - 0  =>  x
Rule drop_neutral(std::string op, double neutral) {
  return {std::move(op), [neutral](Rewriter&, Node node) {
            const auto operand = scalar_operand(node);
            if (!operand || operand->scalar != neutral) return false;
            Rewriter::replace(node, operand->other);
            return true;
          }};
}

// Pow(x, 2)  =>  Mul(x, x)
bool square(Rewriter& rewriter, Node node) {
  const Value x = node.input(0);
  if (!is_float(x.dtype()) || scalar_beside(node.input(1), x) != 2.0) return false;
  Rewriter::replace(node, rewriter.add("Mul", {x, x}));
  return true;
}

// CastLike(x, y: f16)  =>  Cast(x) {to = f16}
bool cast_like(Rewriter& rewriter, Node node) {
  const DType to = node.input(1).dtype();
  if (to == DType::undefined) return false;
  Rewriter::replace(node, rewriter.add("Cast", {node.input(0)}, node.attributes().set({"to", to})));
  return true;
}

Sizes first_axes(size_t rank) {
  Sizes axes = Sizes::filled(rank, 0);
  std::ranges::iota(axes, 0);
  return axes;
}

// None for a Transpose that reverses an unknown number of axes.
std::optional<Sizes> permutation_of(Node transpose) {
  if (!transpose) return std::nullopt;
  const Ints perm = transpose.ints("perm");
  if (!perm.empty()) return permute(first_axes(perm.size()), perm);
  const Type input = transpose.input(0).type();
  if (!input.has_rank()) return std::nullopt;
  Sizes reversed = first_axes(input.rank());
  std::ranges::reverse(reversed);
  return reversed;
}

bool permutes_nothing(Node node) {
  const auto perm = permutation_of(node);
  return perm && *perm == first_axes(perm->size());
}

std::optional<Sizes> combined(Node inner, Node outer) {
  const auto p = permutation_of(inner);
  const auto q = permutation_of(outer);
  return p && q && p->size() == q->size() ? std::optional(permute(*p, *q)) : std::nullopt;
}

Value transposed(const Builder& builder, Value x, const Sizes& perm) {
  return perm == first_axes(perm.size()) ? x
                                         : builder.add("Transpose", {x}, {{"perm", Ints(perm)}});
}

// Transpose(Transpose(x, p), q)  =>  Transpose(x, p[q])
bool merge_transposes(Rewriter& rewriter, Node outer) {
  const Node inner = outer.input(0).producer("Transpose");
  const auto perm = combined(inner, outer);
  if (perm) Rewriter::replace(outer, transposed(rewriter, inner.input(0), *perm));
  return perm.has_value();
}

// Transpose(Tanh(Transpose(x, p)), q)  =>  Transpose(Tanh(x), p[q])
bool merge_transposes_across(Rewriter& rewriter, Node outer) {
  const Node map = outer.input(0).producer();
  if (!map || !map.has_trait(GRAFT_TRAIT_ELEMENTWISE) || map.input_count() != 1 ||
      map.output_count() != 1 || !map.fault().empty() || map.output().only_user() != outer)
    return false;
  const Node inner = map.input(0).producer("Transpose");
  const auto perm = combined(inner, outer);
  if (!perm) return false;
  NodeSpec spec = rewriter.spec_of(map);
  spec.inputs = {inner.input(0)};
  Rewriter::replace(outer, transposed(rewriter, rewriter.add(spec).output(), *perm));
  return true;
}

// Whether the Reshape's target would mean the same if `source` were its input.
bool target_suits(Node reshape, const Type& source) {
  if (reshape.flag("allowzero")) return true;
  const auto target = constant_integers(reshape.input(1));
  if (!target) return false;
  const bool infers = std::ranges::contains(*target, -1);
  for (size_t axis = 0; axis < target->size(); ++axis) {
    if ((*target)[axis] != 0) continue;
    if (infers || !source.has_rank() || axis >= source.rank() ||
        !same(source.dim(axis), reshape.input(0).type().dim(axis)))
      return false;
  }
  return true;
}

// Reshape(Reshape(x, a), b)  =>  Reshape(x, b)
bool merge_reshapes(Rewriter& rewriter, Node outer) {
  const Value x = before_reshaping(outer.input(0));
  if (!x) return false;
  if (same_shape(x.type(), outer.output().type())) {
    Rewriter::replace(outer, x);
    return true;
  }
  if (!target_suits(outer, x.type())) return false;
  Rewriter::replace(outer, rewriter.add("Reshape", {x, outer.input(1)}, outer.attributes()));
  return true;
}

// The value's type, with the sizes that its Reshape asks for. It has those unless one is zero.
Type as_requested(Value value) {
  const Type type = value.type();
  const Node reshape = value.producer("Reshape");
  const auto target = reshape ? reshape.input(1).type().elements() : std::nullopt;
  if (!target || !type.has_rank(target->size())) return type;
  Shape shape = type.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (!(*target)[axis].is_static()) shape[axis] = (*target)[axis];
  return type.with_shape(shape);
}

// PyTorch transposes a batch of matrices with the batch's axes merged:
// Reshape(Transpose(Reshape(x: [a,b,m,n], [a*b,m,n]), [0,2,1]), [a,b,n,m])  =>  Transpose(x,
// [0,1,3,2])
bool transpose_batch(Rewriter& rewriter, Node outer) {
  const Node transpose = outer.input(0).producer("Transpose");
  if (permutation_of(transpose) != Sizes{0, 2, 1}) return false;
  const Value x = before_reshaping(transpose.input(0));
  if (!x || !x.type().has_rank() || x.type().rank() < 2) return false;

  const Type source = x.type();
  const Type merged = as_requested(transpose.input(0));
  Sizes perm = first_axes(source.rank());
  std::swap(perm[perm.size() - 2], perm.back());
  const Type result = outer.output().type();
  if (!result.has_rank(source.rank())) return false;
  // A zero asked for on axis 0 copies the number of matrices. That is zero too, if they have
  // columns; they have rows, because a zero on axis 3 or later is an error.
  Shape shape = result.shape();
  if (source.rank() > 3 && source.dim(-1).range().first > 0)
    shape[0] = as_requested(outer.output()).dim(0);
  if (!same(source.dim(-2), merged.dim(-2)) || !same(source.dim(-1), merged.dim(-1)) ||
      !same(permute(source.shape(), perm), shape))
    return false;
  Rewriter::replace(outer, rewriter.add("Transpose", {x}, {{"perm", Ints(perm)}}));
  return true;
}

// Conv(Pad(x, p, 0), w) {pads = q}  =>  Conv(x, w) {pads = p + q}
// Pools are left alone: MaxPool pads with the lowest number, and AveragePool may not count its
// pads.
bool absorb_pad(Rewriter& rewriter, Node conv) {
  const Node pad = conv.input(0).producer("Pad");
  if (!pad || pad.text("mode") != "constant" || pad.input(3)) return false;
  if (pad.input(2) && scalar_beside(pad.input(2), pad.input(0)) != 0.0) return false;
  const auto added = constant_integers(pad.input(1));
  if (!added || added->size() < 6 || conv.text("auto_pad").starts_with("SAME")) return false;

  const size_t rank = added->size() / 2;
  const Sizes axes = AxisOrder(conv).image_axes(rank);
  std::vector<int64_t> pads;
  for (const Ints side : {Ints(*added).first(rank), Ints(*added).last(rank)}) {
    const Sizes amounts = permute(side, axes);
    if (amounts.slice(0, 2) != Sizes{0, 0} || *std::min_element(side.begin(), side.end()) < 0)
      return false;
    pads.insert(pads.end(), amounts.begin() + 2, amounts.end());
  }
  const Ints own = conv.text("auto_pad") == "VALID" ? Ints() : conv.ints("pads");
  if (!own.empty() && own.size() != pads.size()) return false;
  for (size_t i = 0; i < own.size(); ++i) pads[i] = (Dim(pads[i]) + own[i]).value();

  NodeSpec spec = rewriter.spec_of(conv);
  spec.inputs[0] = pad.input(0);
  spec.attributes.erase("auto_pad").set({"pads", Ints(pads)});
  spec.origin = {};
  Rewriter::replace(conv, rewriter.add(spec).output());
  return true;
}

// ReduceMean(x: f32[n,c,h,w], [2,3])  =>  GlobalAveragePool(x)
bool pool_globally(Rewriter& rewriter, Node node) {
  const Value x = node.input(0);
  if (!is_float(x.dtype()) || !x.type().has_rank(4) || first_averaged_axis(node) != 2U)
    return false;
  Rewriter::replace(node, rewriter.add("GlobalAveragePool", {x}));
  return true;
}

bool has_channels_last(Graph model) {
  for (const Graph graph : model.with_subgraphs())
    for (const Node node : graph.nodes())
      if (node.fault().empty() && AxisOrder(node).channels_last()) return true;
  return false;
}

void simplify(const PassRun& run) {
  std::vector<Rule> rules{{"Identity", bypass},
                          bypass_if("Cast", keeps_dtype),
                          bypass_if("Concat", has_one_input),
                          bypass_if("Flatten", keeps_shape),
                          bypass_if("Transpose", permutes_nothing),
                          {"Transpose", merge_transposes, "Transpose chain"},
                          {"Transpose", merge_transposes_across, "Transpose pair"},
                          drop_neutral("Mul", 1),
                          drop_neutral("Div", 1),
                          drop_neutral("Add", 0),
                          drop_neutral("Sub", 0),
                          {"Conv", absorb_pad, "Pad into Conv"}};
  if (run.options().flag("for_file")) {
    rules.push_back({"Add", fuse_gemm, "Gemm"});
  } else {
    // Other runtimes look for Pow and ReduceMean when they fuse a normalisation.
    rules.push_back({"Pow", square});
    // The pool would declare its input NCHW, when axes 2 and 3 may be the width and the channels.
    if (!has_channels_last(run.graph())) rules.push_back({"ReduceMean", pool_globally});
  }
  // These may drop an operand that is no constant.
  const std::vector<Rule> dropping{bypass_if("Dropout", drops_nothing),
                                   bypass_if("Expand", keeps_shape),
                                   bypass_if("Pad", pads_nothing),
                                   bypass_if("Reshape", keeps_shape),
                                   bypass_if("Slice", slices_nothing),
                                   {"CastLike", cast_like},
                                   {"Reshape", merge_reshapes, "Reshape chain"},
                                   {"Reshape", transpose_batch, "batch Transpose"}};
  Liveness liveness(run.graph());
  for (const Rule& rule : dropping) rules.push_back(liveness.only_if_live(rule));
  for (const Rule& rule : sequence_rules()) rules.push_back(liveness.only_if_live(rule));
  for (const Rule& rule : chain_rules()) rules.push_back(liveness.only_if_live(rule));
  run.apply(rules);
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "simplify",
       .summary = "Removes nodes that do nothing, and gives the rest their plainest spelling",
       .run = graft::simplify,
       .options = {{"for_file", false}}}));
}
