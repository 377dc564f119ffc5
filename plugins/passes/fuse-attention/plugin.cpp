// Softmax(q @ k^T * scale + mask) @ v  =>  Attention(q, k, v, mask)
// It also takes in the nodes that split the operands into heads, and that merge the result's.
#include <cmath>

#include "common/patterns.h"
#include "operands.h"

namespace graft::attention {
namespace {

// Where(IsNaN(p), 0, p): the p, if nothing else reads it.
Value before_zeroing_nans(Value value) {
  const Node where = private_producer(value, "Where");
  const Node test = where ? private_producer(where.input(0), "IsNaN") : Node();
  if (!test) return {};
  const Value p = where.input(2);
  return test.input(0) == p && p.use_count() == 2 && scalar_beside(where.input(1), p) == 0.0
             ? p
             : Value();
}

bool is_all_zeros(Tensor tensor) {
  if (!tensor) return false;
  const auto items = tensor.span<const float>();
  return std::count(items.begin(), items.end(), 0.0F) == tensor.count();
}

// product * scale + mask
struct Scores {
  Node product;
  double scale = 1;
  Value mask;
};

std::optional<Scores> scores_of(Value value, Value mask = {}) {
  Scores scores{.mask = mask};
  scores.product = private_producer(before_scaling(value, scores.scale), "MatMul");
  if (scores.product) return scores;

  const Node add = mask ? Node() : private_producer(value, "Add");
  for (size_t side = 0; add && side < 2; ++side) {
    if (!same_shape(add.input(side).type(), value.type())) continue;  // The mask may widen it.
    if (auto masked = scores_of(add.input(side), add.input(1 - side))) return masked;
  }
  return std::nullopt;
}

// `merged` is [batch, queries, heads * depth]; the blend may have the heads as its axis 1.
void replace_blend(Rewriter& rewriter, Node blend, Value merged) {
  const Type type = blend.output().type();
  if (type.has_rank(3)) return Rewriter::replace(blend, merged);
  const Sizes by_token{0, 2, 1, 3};
  const Node transpose = blend.output().only_user();
  const bool is_transposed = transpose.is("Transpose") && Sizes(transpose.ints("perm")) == by_token;
  const Node reshape = is_transposed ? transpose.output().only_user() : Node();
  if (reshape.is("Reshape") && same_shape(reshape.output().type(), merged.type()))
    return Rewriter::replace(reshape, merged);
  const Sizes split{0, 0, type.dim(1).value(), type.dim(3).value()};
  const Value heads = rewriter.add("Reshape", {merged, rewriter.list(split)});
  if (is_transposed) return Rewriter::replace(transpose, heads);
  Rewriter::replace(blend, rewriter.add("Transpose", {heads}, {{"perm", by_token}}));
}

bool fuse_attention(Rewriter& rewriter, Node blend) {
  const Value with_nans = before_zeroing_nans(blend.input(0));
  const Node softmax =
      with_nans ? with_nans.producer("Softmax") : private_producer(blend.input(0), "Softmax");
  const Type type = blend.output().type();
  if (!softmax || type.dtype() != DType::f32 || !type.has_rank() ||
      (softmax.integer("axis") != -1 && !type.has_rank(softmax.integer("axis") + 1)))
    return false;
  const auto scores = scores_of(softmax.input(0));
  if (!scores) return false;

  const std::array products{scores->product.input(0), scores->product.input(1), blend.input(1)};
  for (const Value value : products)
    if (!value.type().has_rank(type.rank()) || value.constant()) return false;
  const auto q = operand_of(products[0], Role::queries);
  const auto k = operand_of(products[1], Role::keys);
  const auto v = operand_of(products[2], Role::values);
  if (!q || !k || !v) return false;
  // MatMul would also broadcast a batch or a head of one.
  for (const Operand& other : {*k, *v})
    if (other.heads != q->heads || !same(other.batch, q->batch)) return false;
  const auto scale = static_cast<float>(scores->scale * q->scale * k->scale);
  if (!std::isnormal(scale)) return false;

  std::vector<Value> inputs{q->build(rewriter), k->build(rewriter), v->build(rewriter)};
  if (Value mask = scores->mask; mask && !is_all_zeros(mask.constant())) {
    if (type.has_rank(3) && mask.type().has_rank(3))
      mask = rewriter.add("Unsqueeze", {mask, rewriter.list(Sizes{1})});
    inputs.push_back(mask);
  }
  Attributes attributes{{"heads", q->heads}, {"scale", scale}};
  if (with_nans) attributes.set({"zero_nan_rows", 1});
  replace_blend(rewriter, blend, rewriter.add("graft.Attention", inputs, attributes));
  return true;
}

void fuse_attentions(const PassRun& run) {
  // The rewrites drop the Reshapes' targets.
  if (has_dead_values(run.graph())) return;
  bool has_sharper_shapes = false;
  const auto untangle = [&](Rewriter& rewriter, Node reshape) {
    return transpose_without_merging(rewriter, reshape) && (has_sharper_shapes = true);
  };
  run.apply({{"Reshape", untangle, "Transpose"}});
  if (has_sharper_shapes) run.infer_types();
  run.apply({{"MatMul", fuse_attention, "Attention"}});
}

}  // namespace
}  // namespace graft::attention

GRAFT_PLUGIN(registry) {
  registry.add(graft::before_layouts(
      {.name = "fuse-attention",
       .summary = "Finds multi-head attention spelled with MatMul and Softmax",
       .run = graft::attention::fuse_attentions}));
}
