// Element-wise nodes and groups of them, with broadcasts, in any mix of plain and channels-last.
#include "chain.h"
#include "common/convert.h"
#include "image.h"

namespace graft::simd {
namespace {

struct External {
  const std::byte* data(const Call& call) const {
    const auto input = operand.input();
    return input ? call.input(*input).data()
                 : reinterpret_cast<const std::byte*>(operand.data(call));
  }

  Operand operand;
  bool is_channels_last;
  int64_t element_size;
};

Operand operand_for(const Group& group, Value value) {
  if (Chain::dtype_read(value) == value.dtype()) return group.operand(value);
  const Tensor constant = value.type().constant();
  const Floats floats = group.pool().allocate(constant.count());
  Converter(constant.dtype(), DType::f32)(constant.data(), 1, floats.get(), constant.count());
  return {floats, constant.shape()};
}

// The output's axes in the order of memory, innermost first, merged where every operand allows.
struct Axis {
  int64_t size = 1;
  std::array<int64_t, Chain::most_externals> strides{};
};

// By logical axis, aligned to the output's rank; zero where the operand repeats.
Sizes strides_in(const Sizes& shape, bool moves_channels, size_t rank) {
  const Sizes axes = stored_axes(shape.size(), moves_channels);
  const Sizes stored = strides_of(permute(shape, axes));
  Sizes strides = Sizes::filled(rank, 0);
  for (size_t i = 0; i < shape.size(); ++i)
    if (shape[axes[i]] != 1) strides[rank - shape.size() + axes[i]] = stored[i];
  return strides;
}

std::vector<Axis> merged_axes(const Sizes& shape, bool moves_channels,
                              const std::vector<Sizes>& strides) {
  const Sizes order = stored_axes(shape.size(), moves_channels);
  std::vector<Axis> axes;
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[order[i]] == 1) continue;
    Axis axis{shape[order[i]]};
    bool continues = !axes.empty();
    for (size_t n = 0; n < strides.size(); ++n) {
      axis.strides[n] = strides[n][order[i]];
      continues = continues && axis.strides[n] == axes.back().strides[n] * axes.back().size;
    }
    if (continues) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  axes.resize(std::max<size_t>(axes.size(), 2));
  return axes;
}

class Elementwise {
 public:
  explicit Elementwise(const Group& group)
      : moves_channels_(is_channels_last(group.outer().output().placement())) {
    std::vector<Value> values;
    chain_ = Chain(group.nodes(), values);
    for (const Value value : values)
      externals_.push_back({operand_for(group, value), is_channels_last(group.placement(value)),
                            static_cast<int64_t>(size_of(Chain::dtype_read(value)))});
  }

  void operator()(const Preparation& preparation) const {
    const Sizes shape = preparation.output().shape();
    const Sizes own_strides = strides_in(shape, moves_channels_, shape.size());
    std::vector<Sizes> strides;
    strides.reserve(externals_.size());
    for (const auto& [operand, moves_channels, element_size] : externals_) {
      strides.push_back(strides_in(operand.shape(preparation), moves_channels, shape.size()));
      if (operand.input() && strides.back() == own_strides &&
          preparation.input(*operand.input()).dtype() == preparation.output().dtype())
        preparation.may_overwrite(0, *operand.input());
    }
    preparation.run([this, axes = merged_axes(shape, moves_channels_, strides),
                     count = preparation.output().count()](const Call& call) {
      // A single row is shared out in pieces; several, row by row.
      const int64_t columns = axes[0].size;
      const bool is_one_row = columns == count;
      share(call, is_one_row ? columns : count / columns, count * element_cost,
            [&](int64_t begin, int64_t end, size_t) {
              is_one_row ? run(call, axes, 0, 1, begin, end)
                         : run(call, axes, begin, end, 0, columns);
            });
    });
  }

 private:
  void run(const Call& call, const std::vector<Axis>& axes, int64_t row, int64_t end_row,
           int64_t column, int64_t end_column) const {
    const int64_t columns = axes[0].size;
    Chain::Externals rows;
    while (row < end_row) {
      for (size_t n = 0; n < externals_.size(); ++n) {
        int64_t offset = column * axes[0].strides[n];
        for (int64_t i = 1, rest = row; rest > 0; rest /= axes[i++].size)
          offset += rest % axes[i].size * axes[i].strides[n];
        rows[n] = {externals_[n].data(call) + offset * externals_[n].element_size,
                   axes[1].strides[n], axes[0].strides[n]};
      }
      const int64_t height = std::min(end_row - row, axes[1].size - (row ? row % axes[1].size : 0));
      const Tensor output = call.output();
      chain_.run(rows, output.data() + (row * columns + column) * size_of(output.dtype()), columns,
                 height, end_column - column);
      row += height;
    }
  }

  Chain chain_;
  std::vector<External> externals_;
  bool moves_channels_;
};

// It reads either layout, so it converts nothing, and passes channels-last on where formats agree.
void choose_layouts(const Group& group, NodeLayouts& layouts) {
  const Node node = group.outer();
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (!node.input(i) || !is_channels_last(node.input(i).placement())) continue;
    layouts.inputs[i] = node.input(i).placement();
    if (is_f32(node.output()) && node.output().format() == layouts.inputs[i].format)
      layouts.outputs[0] = layouts.inputs[i];
  }
}

// A node that broadcasts the group's result further would compute it many times over.
bool extends(const std::vector<Node>& group, Node next) {
  const Type before = group.front().output().type();
  const Type after = next.output().type();
  if (group.size() >= Chain::longest || !Chain::takes(next) || Chain::ends_with(group.back()) ||
      !before.has_rank() || !after.has_rank(before.rank()))
    return false;
  if (next.is("Cast") && group.back().is("Cast")) return false;  // They may yet cancel.
  const Shape from = before.shape();
  const Shape to = after.shape();
  return std::equal(from.begin(), from.end(), to.begin(),
                    [](Dim a, Dim b) { return !a.is(1) || b.is(1); });
}

// Logic alone is faster in bytes.
bool claims(Node node) {
  return Chain::takes(node) && (is_f32(node.input(0)) || is_f32(node.output()));
}

}  // namespace

const Family elementwise{claims, [](const Group& group) { return Kernel{Elementwise(group)}; },
                         choose_layouts, extends};

}  // namespace graft::simd
