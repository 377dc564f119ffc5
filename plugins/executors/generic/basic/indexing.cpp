// Gathers and scatters. Each pair shares a picker, which turns indices into checked offsets.
#include "basic/formulas.h"
#include "basic/map.h"
#include "network/widened.h"

namespace graft::generic::basic {
namespace {

// Reads an int32 or int64 tensor of indices.
class Indices {
 public:
  explicit Indices(Tensor tensor) : data_(tensor.data()), is_wide_(tensor.dtype() == DType::i64) {}

  // Index i, counted from the start of an axis of this length.
  int64_t at(int64_t i, int64_t length) const {
    const int64_t index =
        is_wide_ ? static_cast<const int64_t*>(data_)[i] : static_cast<const int32_t*>(data_)[i];
    if (static_cast<uint64_t>(index) < static_cast<uint64_t>(length)) [[likely]]
      return index;
    if (index < -length || index >= length) refuse(index, length);
    return index + length;
  }

 private:
  [[noreturn, gnu::noinline]] static void refuse(int64_t index, int64_t length) {
    fail("index ", index, " is outside an axis of size ", length);
  }

  const void* data_;
  bool is_wide_;
};

// A picker calls `visit(index, offset)` for runs [first, last) of those, of `length()` elements
// each, that input 1 picks from input 0.

// For Gather.
class AxisPicker {
 public:
  AxisPicker(const Operands& op, int64_t axis)
      : data_(op.input(0).dims(), axis), count_(op.input(1).count()) {}

  int64_t length() const { return data_.inner; }

  template <class Visit>
  void pick(Indices indices, int64_t first, int64_t last, Visit visit) const {
    const auto [slabs, size, inner] = data_;
    for (int64_t slab = first / count_, i = first % count_; first < last; ++first) {
      visit(first, (slab * size + indices.at(i, size)) * inner);
      if (++i == count_) ++slab, i = 0;
    }
  }

 private:
  AroundAxis data_;
  int64_t count_;
};

// For GatherElements and ScatterElements.
class ElementPicker {
 public:
  ElementPicker(const Operands& op, int64_t axis)
      : data_(op.input(0).dims(), axis),
        walk_(op.input(1).shape(), {strides_but_for(op.input(0), axis)}) {}

  static int64_t length() { return 1; }

  template <class Visit>
  void pick(Indices indices, int64_t first, int64_t last, Visit visit) const {
    walk_.for_each_piece(first, last, [&](const auto& at, int64_t index, int64_t count) {
      // Copies of its own, or each byte that is written would make it load them again.
      const auto [own_indices, own_visit] = std::pair(indices, visit);
      const auto [slabs, size, inner] = data_;
#pragma GCC unroll 4
      for (int64_t i = 0, start = at[0], step = walk_.step(0); i < count; ++i)
        own_visit(index + i, start + i * step + own_indices.at(index + i, size) * inner);
    });
  }

 private:
  static Sizes strides_but_for(Tensor data, int64_t axis) {
    Sizes strides = strides_of(data.shape());
    strides[normalize_axis(axis, data.rank())] = 0;
    return strides;
  }

  AroundAxis data_;
  StridedWalk<1> walk_;
};

// For GatherND and ScatterND.
class TuplePicker {
 public:
  TuplePicker(const Operands& op, int64_t batch_dims) {
    const Sizes data = op.input(0).shape();
    const Sizes indices = op.input(1).shape();
    const auto first = static_cast<size_t>(batch_dims);
    const size_t last = first + indices.back();
    indexed_ = data.slice(first, last);
    tuples_ = product(indices.slice(first, indices.size() - 1));
    length_ = product(data.slice(last));
  }

  int64_t length() const { return length_; }

  template <class Visit>
  void pick(Indices indices, int64_t first, int64_t last, Visit visit) const {
    for (int64_t next = first * std::ssize(indexed_); first < last; ++first) {
      int64_t offset = first / tuples_;  // The batch.
      for (const int64_t size : indexed_) offset = offset * size + indices.at(next++, size);
      visit(first, offset * length_);
    }
  }

 private:
  Sizes indexed_;
  int64_t tuples_;  // In each batch.
  int64_t length_;
};

template <class Picker>
void prepare_gather(const Preparation& op, int64_t attribute) {
  op.run([picker = Picker(op, attribute), size = element_size(op.output())](const Call& call) {
    const int64_t count = call.output().count();
    share(call, count / picker.length(), count, [&](int64_t begin, int64_t end) {
      const auto copy_runs = [&](auto run_bytes, auto element_bytes) {
        picker.pick(Indices(call.input(1)), begin, end,
                    [=, from = call.input(0).data(), to = call.output().data()](int64_t index,
                                                                                int64_t offset) {
                      copy_bytes(to + index * run_bytes, from + offset * element_bytes, run_bytes);
                    });
      };
      constexpr std::integral_constant<size_t, 4> four;
      size == four&& picker.length() == 1 ? copy_runs(four, four)
                                          : copy_runs(picker.length() * size, size);
    });
  });
}

// Null for "none".
Formula scatter_reduction(std::string_view name) {
  if (name == "add") return on_numbers(add);
  if (name == "mul") return on_numbers(multiply);
  if (name == "max") return on_numbers(maximum);
  return name == "min" ? on_numbers(minimum) : nullptr;
}

template <class Picker>
void prepare_scatter(const Preparation& op, const Picker& picker, Formula reduction) {
  const DType dtype = op.output().dtype();
  const Sizes run_shape{picker.length()};
  const Map::Operand run(dtype, run_shape);
  std::optional<Map> combine;
  if (reduction) combine.emplace(reduction(dtype), run, run, run);

  // A call costs more than one sum.
  const bool adds_floats =
      dtype == DType::f32 && picker.length() == 1 && reduction == on_numbers(add);

  op.may_overwrite(0, 0);
  op.run([picker, combine, adds_floats, size = size_of(dtype)](const Call& call) {
    std::byte* out = call.output().data();
    const size_t bytes = picker.length() * size;
    if (out != call.input(0).data())
      copy_bytes(out, call.input(0).data(), call.output().byte_size());
    if (adds_floats)
      return picker.pick(Indices(call.input(1)), 0, call.input(2).count(),
                         [sums = call.output().data<float>(), terms = call.input(2).data<float>()](
                             int64_t index, int64_t offset) { sums[offset] += terms[index]; });
    picker.pick(Indices(call.input(1)), 0, call.input(2).count() / picker.length(),
                [&](int64_t index, int64_t offset) {
                  const std::byte* update = call.input(2).data() + index * bytes;
                  std::byte* target = out + offset * size;
                  if (combine) {
                    (*combine)(target, update, target);
                  } else {
                    copy_bytes(target, update, bytes);
                  }
                });
  });
}

// No sum of elements overflows this.
template <class T>
using Sum = std::conditional_t<std::is_integral_v<T>, __int128_t,
                               std::conditional_t<std::is_same_v<T, float>, double, long double>>;

// The data's own element is one of the terms. An integer mean is rounded down.
template <class T, class Picker>
void scatter_means(const Picker& picker, Indices indices, const Operands& call) {
  const std::span<T> data = call.input(0).span<T>(), updates = call.input(2).span<T>();
  std::vector<Sum<T>> sums(data.begin(), data.end());
  std::vector<int64_t> counts(data.size(), 1);
  const int64_t length = picker.length();
  picker.pick(indices, 0, std::ssize(updates) / length, [&](int64_t index, int64_t offset) {
    for (int64_t i = 0; i < length; ++i) {
      sums[offset + i] += updates[index * length + i];
      ++counts[offset + i];
    }
  });
  std::ranges::transform(sums, counts, call.output().data<T>(), [](Sum<T> sum, int64_t count) {
    if (std::is_integral_v<T> && sum < 0) sum -= count - 1;
    return static_cast<T>(sum / count);
  });
}

template <class Picker>
void prepare_scatter_means(const Preparation& op, int64_t attribute) {
  op.run([picker = Picker(op, attribute)](const Call& call) {
    with_wide_type(wide_type(call.output().dtype()), [&]<class T>(T) {
      network::run_as<T>(call, [&](T, const Operands& wide) {
        scatter_means<T>(picker, Indices(call.input(1)), wide);
      });
    });
  });
}

template <class Picker>
Kernel compile_scatter(Node node, int64_t attribute) {
  if (node.text("reduction") == "mean")
    return prepared_by(
        [=](const Preparation& op) { prepare_scatter_means<Picker>(op, attribute); });
  const Formula reduction = scatter_reduction(node.text("reduction"));
  return prepared_by(
      [=](const Preparation& op) { prepare_scatter(op, Picker(op, attribute), reduction); });
}

}  // namespace

void add_indexing_kernels(KernelTable& table) {
  table["Gather"] = entry_for(prepare_gather<AxisPicker>, "axis");
  table["GatherElements"] = entry_for(prepare_gather<ElementPicker>, "axis");
  table["GatherND"] = entry_for(prepare_gather<TuplePicker>, "batch_dims");
  table["ScatterElements"] = {
      [](Node node) { return compile_scatter<ElementPicker>(node, node.integer("axis")); }};
  table["ScatterND"] = {[](Node node) { return compile_scatter<TuplePicker>(node, 0); }};
}

}  // namespace graft::generic::basic
