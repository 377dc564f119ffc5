// ONNX's sequences and optionals. An optional is a list of at most one item.
#include <limits>

#include "basic/items.h"
#include "common/strided.h"

namespace graft::generic::basic {
namespace {

// The place that an input names among `count` items: the last by default, and up to `last`.
int64_t position_of(Tensor input, int64_t count, int64_t last) {
  const int64_t position = input ? input.item<int64_t>() : last;
  require(position >= -count && position <= last, "position ", position,
          " is outside a sequence of ", count, " items");
  return position < 0 ? position + count : position;
}

void output_copy(const Call& call, Tensor item) {
  copy_bytes(call.allocate_output(0, item.shape()).data(), item.data(), item.byte_size());
}

void construct(const Call& call) {
  const Items items = items_of(call.output());
  for (size_t i = 0; i < items.size(); ++i) items[i] = lasting(call, *call.input(i).raw());
}

void prepare_insert(const Preparation& op) {
  if (!op.input(2)) return prepare_push(op);
  op.run([](const Call& call) {
    const Items before = items_of(call.input(0));
    const auto place =
        before.begin() + position_of(call.input(2), std::ssize(before), std::ssize(before));
    const auto gap = std::copy(before.begin(), place, items_of(call.output()).begin());
    *gap = lasting(call, *call.input(1).raw());
    std::copy(place, before.end(), gap + 1);
  });
}

Items::iterator chosen_item(const Call& call) {
  const Items items = items_of(call.input(0));
  return items.begin() + position_of(call.input(1), std::ssize(items), std::ssize(items) - 1);
}

void erase(const Call& call) {
  const Items before = items_of(call.input(0));
  const auto place = chosen_item(call);
  std::copy(place + 1, before.end(),
            std::copy(before.begin(), place, items_of(call.output()).begin()));
}

void at(const Call& call) { output_copy(call, Tensor(&*chosen_item(call))); }

void length(const Call& call) { *call.output().data<int64_t>() = call.input(0).count(); }

void copy_rows(int64_t rows, size_t bytes, const std::byte* from, size_t from_stride, std::byte* to,
               size_t to_stride) {
  if (bytes == 0) return;
  for (int64_t row = 0; row < rows; ++row)
    copy_bytes(to + row * to_stride, from + row * from_stride, bytes);
}

void split(const Call& call, int64_t stated_axis, bool keeps_axis) {
  const Tensor x = call.input(0);
  const Tensor sizes = call.input(1);
  const size_t axis = normalize_axis(stated_axis, x.rank());
  const AroundAxis around(x.dims(), stated_axis);
  const size_t slice_bytes = around.inner * element_size(x);
  auto* memory = static_cast<std::byte*>(call.allocate_for_run(x.byte_size()));

  const Items items = items_of(call.output());
  int64_t done = 0;
  for (int64_t i = 0; i < std::ssize(items); ++i) {
    const int64_t wanted = sizes ? sizes.at<int64_t>(sizes.rank() == 0 ? 0 : i) : 1;
    const int64_t size = std::min(wanted, around.length - done);
    Sizes shape = x.shape();
    shape[axis] = size;
    if (!sizes && !keeps_axis) shape.erase(axis);
    items[i] = describe_tensor(x.dtype(), shape, memory);
    copy_rows(around.outer, size * slice_bytes, x.data() + done * slice_bytes,
              around.length * slice_bytes, memory, size * slice_bytes);
    memory += Tensor(&items[i]).byte_size();
    done += size;
  }
}

Kernel compile_split(Node node) {
  return Kernel::of([axis = node.integer("axis"), keeps_axis = node.flag("keepdims")](
                        const Call& call) { split(call, axis, keeps_axis); });
}

void concatenate(const Call& call, int64_t stated_axis, bool adds_axis) {
  const Items items = items_of(call.input(0));
  require(!items.empty(), "an empty sequence cannot be concatenated");
  const size_t axis = normalize_axis(stated_axis, Tensor(items.data()).rank() + adds_axis);
  const auto shape_of = [&](const GraftTensor& item) {
    Sizes shape = Tensor(&item).shape();
    if (adds_axis) shape.insert(axis, 1);
    return shape;
  };

  Sizes joined = shape_of(items[0]);
  joined[axis] = 0;
  for (const GraftTensor& item : items) {
    Sizes own = shape_of(item);
    const Dim size = std::exchange(own[axis], joined[axis]);
    require(own == joined, "items of shapes ", Tensor(items.data()).dims(), " and ",
            Tensor(&item).dims(), " cannot be joined");
    joined[axis] = (size + joined[axis]).value();
  }

  const Tensor y = call.allocate_output(0, joined);
  if (y.count() == 0) return;
  const int64_t rows = product(joined.slice(0, axis));
  std::byte* to = y.data();
  for (const GraftTensor& item : items) {
    const size_t bytes = Tensor(&item).byte_size() / rows;
    copy_rows(rows, bytes, Tensor(&item).data(), bytes, to, y.byte_size() / rows);
    to += bytes;
  }
}

Kernel compile_concatenate(Node node) {
  return Kernel::of([axis = node.integer("axis"), adds_axis = node.flag("new_axis")](
                        const Call& call) { concatenate(call, axis, adds_axis); });
}

bool is_optional(Tensor value) { return outer_of(value.dtype()) == DType::optional; }
bool is_present(Tensor value) { return value && (!is_optional(value) || value.count() > 0); }

void has_element(const Call& call) { *call.output().data<bool>() = is_present(call.input(0)); }

void get_element(const Call& call) {
  const Tensor value = call.input(0);
  require(is_present(value), "the optional is empty");
  output_copy(call, is_optional(value) ? Tensor(items_of(value).data()) : value);
}

}  // namespace

GraftTensor lasting(const Call& call, GraftTensor tensor) {
  require(tensor.count <= std::numeric_limits<int64_t>::max() / 16, "an item is too large");
  const Tensor source(&tensor);
  auto* memory = static_cast<std::byte*>(call.allocate_for_run(source.byte_size()));
  if (source.data()) {
    copy_bytes(memory, source.data(), source.byte_size());
  } else {
    std::fill_n(memory, source.byte_size(), std::byte{});
  }
  tensor.data = memory;
  return tensor;
}

void prepare_push(const Preparation& op) {
  op.may_extend(0, 0);
  op.run([](const Call& call) {
    const Tensor before = call.input(0);
    if (before.data() != call.output().data())
      copy_bytes(call.output().data(), before.data(), before.byte_size());
    items_of(call.output()).back() = lasting(call, *call.input(1).raw());
  });
}

void add_sequence_kernels(KernelTable& table) {
  table["SequenceEmpty"] = table["SequenceConstruct"] = table["Optional"] = unprepared(construct);
  table["SequenceInsert"] = entry_for(prepare_insert);
  table["SequenceErase"] = unprepared(erase);
  table["SequenceAt"] = unprepared(at);
  table["SequenceLength"] = unprepared(length);
  table["SplitToSequence"] = {compile_split};
  table["ConcatFromSequence"] = {compile_concatenate};
  table["OptionalHasElement"] = unprepared(has_element);
  table["OptionalGetElement"] = unprepared(get_element);
}

}  // namespace graft::generic::basic
