// Sums and means over neighbouring axes, of which a global average pool is one.
#include "image.h"
#include "vector/routines.h"

namespace graft::simd {
namespace {

// The reduced axes [first, end), if they are known and lie side by side.
std::optional<std::pair<size_t, size_t>> reduced_axes(Node node) {
  const Type type = node.input(0).type();
  if (!is_f32(node.input(0)) || type.constant() || !type.has_rank()) return std::nullopt;
  if (node.is("GlobalAveragePool"))
    return type.rank() > 2 ? std::optional(std::pair{size_t{2}, type.rank()}) : std::nullopt;
  const Tensor given = node.input(1).constant();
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

Kernel compile(const Group& group) {
  const Node node = group.first();
  const bool moves_channels = is_channels_last(node.input(0).placement());
  const auto [first, end] = *reduced_axes(node);
  const size_t shift = moves_channels ? 1 : 0;
  return {[order = stored_axes(node.input(0).type().rank(), moves_channels), first = first - shift,
           end = end - shift, is_mean = !node.is("ReduceSum")](const Preparation& preparation) {
    const Sizes stored = permute(preparation.input(0).shape(), order);
    const int64_t outer = product(stored.slice(0, first));
    const int64_t length = product(stored.slice(first, end));
    const int64_t inner = product(stored.slice(end));
    const float scale = is_mean ? 1 / static_cast<float>(length) : 1;
    preparation.run([=](const Call& call) {
      const float* x = call.input(0).data<float>();
      float* y = call.output().data<float>();
      const int64_t cost = outer * length * inner * element_cost / 4;
      const int64_t lines = divide_up(inner, line_floats);
      share(call, inner == 1 ? outer : lines, cost, [&](int64_t from, int64_t to, size_t) {
        if (inner == 1) return sum_each_row(x + from * length, to - from, length, scale, y + from);
        const int64_t column = from * line_floats;
        for (int64_t n = 0; n < outer; ++n)
          sum_rows(x + n * length * inner + column, inner, length,
                   std::min(to * line_floats, inner) - column, scale, y + n * inner + column);
      });
    });
  }};
}

}  // namespace

const Family reduction{[](Node node) { return reduced_axes(node).has_value(); }, compile,
                       choose_layouts};

}  // namespace graft::simd
