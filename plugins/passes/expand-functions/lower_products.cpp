// Einsum, and the rarer forms of Gemm, as plain matrix products.
#include "common/einsum.h"
#include "expansions.h"

namespace graft::functions {
namespace {

// A tensor with a label for each axis.
struct Labelled {
  int64_t axis_of(char label) const { return static_cast<int64_t>(labels.find(label)); }
  Sizes axes_of(std::string_view some) const {
    Sizes axes;
    for (const char label : some) axes.push_back(axis_of(label));
    return axes;
  }

  // Sums over the other labels, and puts these in order. Those that it lacks get size 1.
  Expr arranged(const std::string& wanted) const {
    const Sizes summed = axes_of(labels_without(labels, wanted));
    const Labelled kept{
        summed.empty() ? value : op("ReduceSum", {value, summed}, {{"keepdims", 0}}),
        labels_within(labels, wanted)};
    const std::string order = labels_within(wanted, labels);
    const Expr ordered =
        order == kept.labels ? kept.value : transpose(kept.value, kept.axes_of(order));
    const Sizes missing = Labelled{{}, wanted}.axes_of(labels_without(wanted, labels));
    return missing.empty() ? ordered : unsqueeze(ordered, missing);
  }

  void list_sizes(std::string_view some, Terms& sizes) const {
    for (const char label : some) sizes.emplace_back(dim(value, axis_of(label)));
  }

  // The batch's axes, and then one axis for each of the two groups.
  Expr matrices(const std::string& batch, const std::string& rows,
                const std::string& columns) const {
    const Expr ordered = arranged(batch + rows + columns);
    if (rows.size() == 1 && columns.size() == 1) return ordered;
    Terms sizes;
    list_sizes(batch, sizes);
    for (const std::string& group : {rows, columns}) {
      Expr size = as_expr(Sizes{1}, value);
      for (const char label : group) size = size * dim(value, axis_of(label));
      sizes.emplace_back(size);
    }
    return reshape_to(ordered, sizes);
  }

  Expr value;
  std::string labels;
};

Labelled contract(const Labelled& a, const Labelled& b, const std::string& needed) {
  const auto [batch, rows, summed, columns] = EinsumPair(a.labels, b.labels, needed);
  const std::string labels = batch + rows + columns;
  if (summed.empty() || (rows.empty() && columns.empty())) {
    const std::string all = labels + summed;
    return {Labelled{a.arranged(all) * b.arranged(all), all}.arranged(labels), labels};
  }
  const Expr product = matmul(a.matrices(batch, rows, summed), b.matrices(batch, summed, columns));
  if (rows.size() == 1 && columns.size() == 1) return {product, labels};
  Terms sizes;
  Labelled{product, batch}.list_sizes(batch, sizes);
  a.list_sizes(rows, sizes);
  b.list_sizes(columns, sizes);
  return {reshape_to(product, sizes), labels};
}

// A product takes no diagonal, and does not broadcast along what it sums.
bool is_product(const Einsum& einsum, const std::vector<Shape>& shapes) {
  std::map<char, Dim> summed;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::string& labels = einsum.inputs[i];
    if (labels_within(labels, labels) != labels) return false;
    for (const char label : labels_without(labels, einsum.output)) {
      const Dim size = shapes[i][labels.find(label)];
      const auto [first, is_new] = summed.try_emplace(label, size);
      if (!is_new && !same(first->second, size)) return false;
    }
  }
  return einsum.dims.size() < GRAFT_MAX_RANK;
}

Exprs einsum(const Function& f) {
  std::vector<Shape> shapes;
  for (const Value input : f.node().inputs()) {
    if (!input.type().has_rank()) return {};
    shapes.push_back(input.type().shape());
  }
  const Einsum equation(f.text("equation"), shapes);
  if (!is_product(equation, shapes)) return {};
  Labelled result{f[0], equation.inputs[0]};
  for (size_t i = 1; i < shapes.size(); ++i)
    result = contract(result, {f[i], equation.inputs[i]}, equation.needed_after(i));
  return {result.arranged(equation.output)};
}

// The usual Gemm, which has a kernel, is a product with one constant row added.
Exprs gemm(const Function& f) {
  const float alpha = f.real("alpha");
  const float beta = f.real("beta");
  const Tensor bias = f[2].constant();
  const bool adds_row = !f[2] || (bias && (bias.rank() < 2 || bias.dim(0) == 1));
  if (!f.flag("transA") && alpha == 1 && adds_row) return {};
  const Expr a = f.flag("transA") ? transpose(f[0], {1, 0}) : f[0];
  const Expr product = op("Gemm", {a, f[1]}, {{"transB", f.integer("transB")}});
  const Expr scaled = alpha == 1 ? product : product * alpha;
  if (!f[2] || beta == 0) return {scaled};
  return {scaled + (beta == 1 ? f[2] : f[2] * beta)};
}

}  // namespace

void add_product_lowerings(Expansions& table) {
  table["Einsum"] = einsum;
  table["Gemm"] = gemm;
}

}  // namespace graft::functions
