// Kernels that move boxes of elements, by their size alone; where nothing need move, views.
#include "basic/basic.h"
#include "common/axes.h"
#include "common/strided.h"
#include "share.h"

namespace graft::generic::basic {
namespace {

Kernel compile_view(Node /*node*/) {
  return {[](const Preparation& op) { op.view(0, 0); }};
}

// Output 0 is this box of input 0.
void prepare_box(const Preparation& op, const Sizes& box, const Strided& from) {
  prepare_copy(op, StridedCopy(box, from, element_size(op.output())));
}

Kernel compile_transpose(Node node) {
  return prepared_by([perm = Sizes(node.ints("perm"))](const Preparation& op) {
    const Sizes shape = op.input(0).shape();
    const Sizes order = transpose_permutation(perm, shape.size());
    prepare_box(op, permute(shape, order), {permute(strides_of(shape), order)});
  });
}

void prepare_expand(const Preparation& op) {
  prepare_box(op, op.output().shape(), {broadcast_strides(op.input(0).dims(), op.output().rank())});
}

// Each axis becomes two: the repeats, then the input's own.
void prepare_tile(const Preparation& op) {
  const Sizes input = op.input(0).shape();
  const Sizes strides = strides_of(input);
  Sizes box;
  Strided from;
  const auto add_axis = [&](int64_t size, int64_t stride) {
    if (size == 1) return;
    box.push_back(size);
    from.strides.push_back(stride);
  };
  for (size_t i = 0; i < input.size(); ++i) {
    add_axis(op.output().dims()[i] / input[i], 0);
    add_axis(input[i], strides[i]);
  }
  prepare_box(op, box, from);
}

// The whole of a Concat or a Split is `count` rows, each holding one row of every part in turn.
struct JoinedRows {
  JoinedRows(Tensor whole, int64_t signed_axis)
      : axis(normalize_axis(signed_axis, whole.rank())),
        around(whole.dims(), signed_axis),
        size(element_size(whole)) {}
  int64_t length(Tensor tensor) const { return tensor.dims()[axis] * around.inner; }

  // Copies one part, between rows of these lengths.
  void copy(const Call& call, const std::byte* from, std::byte* to, int64_t columns,
            std::array<int64_t, 2> lengths) const {
    if (around.outer == 1 && pays_to_share(call, columns))
      return share_copy(call, StridedCopy({columns}, {{1}}, size), from, to);
    share(call, around.outer, around.outer * columns, [&](int64_t begin, int64_t end) {
      copy_matrix(from + begin * lengths[0] * size, to + begin * lengths[1] * size,
                  {end - begin, lengths}, {columns, {1, 1}}, size);
    });
  }

  size_t axis;
  AroundAxis around;
  size_t size;
};

void prepare_concat(const Preparation& op, int64_t axis) {
  if (op.input_count() == 1) return op.view(0, 0);
  const JoinedRows rows(op.output(), axis);
  if (rows.around.outer == 1) op.may_extend(0, 0);
  op.run([rows](const Call& call) {
    std::byte* to = call.output().data();
    for (size_t i = 0; i < call.input_count(); ++i) {
      const Tensor part = call.input(i);
      const int64_t length = rows.length(part);
      if (part.data() != to)
        rows.copy(call, part.data(), to, length, {length, rows.length(call.output())});
      to += length * rows.size;
    }
  });
}

void prepare_split(const Preparation& op, int64_t axis) {
  const JoinedRows rows(op.input(0), axis);
  if (rows.around.outer == 1) {
    for (size_t i = 0, offset = 0; i < op.output_count(); ++i) {
      op.view(i, 0, offset);
      offset += op.output(i).byte_size();
    }
    return;
  }
  op.run([rows](const Call& call) {
    const std::byte* from = call.input(0).data();
    for (size_t i = 0; i < call.output_count(); ++i) {
      const int64_t length = rows.length(call.output(i));
      rows.copy(call, from, call.output(i).data(), length, {rows.length(call.input(0)), length});
      from += length * rows.size;
    }
  });
}

Kernel compile_trilu(Node node) {
  return Kernel::of([upper = node.flag("upper")](const Call& call) {
    const Tensor out = call.output();
    const int64_t rows = out.dim(-2);
    const int64_t columns = out.dim(-1);
    const size_t size = element_size(out);
    const int64_t k = call.input(1) ? std::clamp(call.input(1).item<int64_t>(), -rows, columns) : 0;
    std::fill_n(out.data(), out.byte_size(), std::byte{});
    for (int64_t row = 0; row * columns < out.count(); ++row) {
      const int64_t diagonal = row % rows + k;
      const int64_t first = upper ? std::clamp<int64_t>(diagonal, 0, columns) : 0;
      const int64_t last = upper ? columns : std::clamp<int64_t>(diagonal + 1, 0, columns);
      const size_t offset = (row * columns + first) * size;
      copy_bytes(out.data() + offset, call.input(0).data() + offset, (last - first) * size);
    }
  });
}

}  // namespace

void add_movement_kernels(KernelTable& table) {
  for (const char* op : {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"})
    table[op] = {compile_view};
  table["Transpose"] = {compile_transpose};
  for (const char* op : {"Slice", "Pad", "DepthToSpace", "SpaceToDepth"})
    table[op] = {[](Node node) { return compile_box_copy(node); }};
  table["Expand"] = entry_for(prepare_expand);
  table["Tile"] = entry_for(prepare_tile);
  table["Concat"] = entry_for(prepare_concat, "axis");
  table["Split"] = entry_for(prepare_split, "axis");
  table["Trilu"] = {compile_trilu};
}

}  // namespace graft::generic::basic
