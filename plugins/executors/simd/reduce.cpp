// Sums, means and extremes over neighbouring axes, as in the global pools.
#include "image.h"
#include "vector/routines.h"

namespace graft::simd {
namespace {

// The reduced axes [first, end), if they are known and lie side by side.
std::optional<std::pair<size_t, size_t>> reduced_axes(Node node) {
  const Type type = node.input(0).type();
  if (!is_f32(node.input(0)) || type.constant() || !type.has_rank()) return std::nullopt;
  if (node.op().starts_with("Global"))
    return type.rank() > 2 ? std::optional(std::pair{size_t{2}, type.rank()}) : std::nullopt;
  const Tensor given = node.input(1).constant();
  if (!node.input(1) && !node.flag("noop_with_empty_axes"))
    return std::pair{size_t{0}, type.rank()};
  if (!given || given.count() == 0) return std::nullopt;
  std::vector<size_t> axes;
  for (const int64_t axis : given.to_vector<int64_t>())
    axes.push_back(normalize_axis(axis, type.rank()));
  std::sort(axes.begin(), axes.end());
  const auto leaves_gap = [](size_t a, size_t b) { return b != a + 1; };
  if (std::adjacent_find(axes.begin(), axes.end(), leaves_gap) != axes.end()) return std::nullopt;
  return std::pair{axes.front(), axes.back() + 1};
}

// Over all of an image's pixels, either layout serves, and the output's bytes are the same in both.
void choose_layouts(const Group& group, NodeLayouts& layouts) {
  const Node node = group.first();
  const Placement placement = node.input(0).placement();
  if (!is_channels_last(placement) ||
      reduced_axes(node) != std::pair{size_t{2}, node.input(0).type().rank()})
    return;
  layouts.inputs[0] = placement;
  if (node.output().format() == placement.format) layouts.outputs[0] = placement;
}

Fold fold_of(Node node) {
  if (node.is("ReduceMax") || node.is("GlobalMaxPool")) return Fold::max;
  if (node.is("ReduceMin")) return Fold::min;
  if (node.is("ReduceL1")) return Fold::magnitudes;
  return node.is("ReduceSumSquare") ? Fold::squares : Fold::sum;
}

Kernel compile(const Group& group) {
  const Node node = group.first();
  const bool moves_channels = is_channels_last(node.input(0).placement());
  const auto [first, end] = *reduced_axes(node);
  const size_t shift = moves_channels ? 1 : 0;
  return {[order = stored_axes(node.input(0).type().rank(), moves_channels), first = first - shift,
           end = end - shift, fold = fold_of(node),
           is_mean = node.is("ReduceMean") ||
                     node.is("GlobalAveragePool")](const Preparation& preparation) {
    const Sizes stored = permute(preparation.input(0).shape(), order);
    const int64_t outer = product(stored.slice(0, first));
    const int64_t length = product(stored.slice(first, end));
    const int64_t inner = product(stored.slice(end));
    const float scale = is_mean ? 1 / static_cast<float>(length) : 1;
    preparation.run([=](const Call& call) {
      const float* x = call.input(0).data<float>();
      float* y = call.output().data<float>();
      const int64_t cost = outer * length * inner * element_cost / 4;
      // The threads share the outer axes or, where those are short, cache lines of the inner ones.
      const int64_t lines = divide_up(inner, line_floats);
      const bool by_outer = outer >= lines;
      share(call, by_outer ? outer : lines, cost, [&](int64_t from, int64_t to, size_t) {
        if (inner == 1)
          return fold_rows(fold, x + from * length, to - from, length, scale, y + from);
        const int64_t column = by_outer ? 0 : from * line_floats;
        const int64_t width = by_outer ? inner : std::min(to * line_floats, inner) - column;
        for (int64_t n = by_outer ? from : 0; n < (by_outer ? to : outer); ++n)
          fold_columns(fold, x + n * length * inner + column, inner, length, width, scale,
                       y + n * inner + column);
      });
    });
  }};
}

}  // namespace

const Family reduction{[](Node node) { return reduced_axes(node).has_value(); }, compile,
                       choose_layouts};

}  // namespace graft::simd
