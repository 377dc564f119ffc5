// TopK, NonZero, Compress and Unique.
#include <map>

#include "common/convert.h"
#include "common/strided.h"
#include "network/network.h"
#include "network/order_keys.h"

namespace graft::generic::network {
namespace {

// Of equal elements, the earlier comes first.
void top_k(const Call& call, int64_t axis, bool largest) {
  const Tensor x = call.input(0);
  const AxisSplit from(x, axis);
  const AxisSplit to(call.output(), axis);
  const std::vector<uint64_t> keys = order_keys(x);
  const size_t size = size_of(x.dtype());
  std::vector<std::pair<uint64_t, int64_t>> ranked(from.size);
  for (int64_t line = 0; line < from.lines(); ++line) {
    const int64_t start = from.line_start(line);
    for (int64_t i = 0; i < from.size; ++i) {
      const uint64_t key = keys[start + i * from.inner];
      ranked[i] = {largest ? ~key : key, i};
    }
    std::partial_sort(ranked.begin(), ranked.begin() + to.size, ranked.end());
    for (int64_t i = 0; i < to.size; ++i) {
      const int64_t index = ranked[i].second;
      const int64_t target = to.line_start(line) + i * to.inner;
      copy_bytes(call.output().data() + target * size,
                 x.data() + (start + index * from.inner) * size, size);
      if (call.output(1)) call.output(1).data<int64_t>()[target] = index;
    }
  }
}

Kernel compile_top_k(Node node) {
  return Kernel::of([axis = node.integer("axis"), largest = node.flag("largest")](
                        const Call& call) { top_k(call, axis, largest); });
}

void non_zero(const Call& call) {
  const Tensor x = call.input(0);
  const Sizes shape = x.shape();
  std::vector<double> numbers(x.count());
  Converter(x.dtype(), DType::f64)(x.data(), 1, numbers.data(), x.count());
  std::vector<int64_t> found;
  for (int64_t i = 0; i < x.count(); ++i)
    if (numbers[i] != 0) found.push_back(i);

  const Sizes strides = strides_of(shape);
  int64_t* indices =
      call.allocate_output(0, {std::ssize(shape), std::ssize(found)}).data<int64_t>();
  for (size_t axis = 0; axis < shape.size(); ++axis)
    for (const int64_t offset : found) *indices++ = offset / strides[axis] % shape[axis];
}

// Input 0 as slices along the attribute "axis" or, without it, as single elements.
class Slices {
 public:
  Slices(const Call& call, std::optional<int64_t> axis)
      : call_(call),
        shape_(axis ? call.input(0).shape() : Sizes{call.input(0).count()}),
        axis_(normalize_axis(axis.value_or(0), shape_.size())),
        split_(shape_, axis_) {}

  int64_t count() const { return split_.size; }

  // Compares two slices lexicographically, given the keys of all elements.
  bool less(const std::vector<uint64_t>& keys, int64_t a, int64_t b) const {
    for (int64_t line = 0; line < split_.lines(); ++line) {
      const uint64_t* along = &keys[split_.line_start(line)];
      if (along[a * split_.inner] != along[b * split_.inner])
        return along[a * split_.inner] < along[b * split_.inner];
    }
    return false;
  }

  // Makes these slices output 0.
  void output(Ints chosen) const {
    Sizes shape = shape_;
    shape[axis_] = std::ssize(chosen);
    std::byte* to = call_.allocate_output(0, shape).data();
    const Tensor x = call_.input(0);
    const size_t bytes = split_.inner * size_of(x.dtype());
    for (int64_t slab = 0; slab < split_.outer; ++slab) {
      for (const int64_t index : chosen) {
        copy_bytes(to, x.data() + (slab * split_.size + index) * bytes, bytes);
        to += bytes;
      }
    }
  }

 private:
  const Call& call_;
  Sizes shape_;
  size_t axis_;
  AxisSplit split_;
};

std::optional<int64_t> optional_axis(Node node) {
  return node.has("axis") ? std::optional(node.integer("axis")) : std::nullopt;
}

Kernel compile_compress(Node node) {
  return Kernel::of([axis = optional_axis(node)](const Call& call) {
    const Slices slices(call, axis);
    const Tensor condition = call.input(1);
    std::vector<int64_t> chosen;
    for (int64_t i = 0; i < std::min(condition.count(), slices.count()); ++i)
      if (condition.at<bool>(i)) chosen.push_back(i);
    slices.output(chosen);
  });
}

void output_list(const Call& call, size_t index, Ints items) {
  if (index >= call.output_count()) return;
  const Tensor output = call.allocate_output(index, {std::ssize(items)});
  std::copy(items.begin(), items.end(), output.data<int64_t>());
}

void unique(const Call& call, const Slices& slices, bool sorted) {
  const std::vector<uint64_t> keys = order_keys(call.input(0));
  const auto less = [&](int64_t a, int64_t b) { return slices.less(keys, a, b); };
  std::map<int64_t, int64_t, decltype(less)> places(less);  // From a first occurrence.
  for (int64_t i = 0; i < slices.count(); ++i) places.try_emplace(i, std::ssize(places));

  std::vector<int64_t> firsts(places.size());
  int64_t rank = 0;
  for (auto& [first, place] : places) {
    if (sorted) place = rank++;
    firsts[place] = first;
  }
  std::vector<int64_t> inverse(slices.count());
  std::vector<int64_t> counts(places.size());
  for (int64_t i = 0; i < slices.count(); ++i) {
    inverse[i] = places.at(i);
    ++counts[inverse[i]];
  }
  slices.output(firsts);
  output_list(call, 1, firsts);
  output_list(call, 2, inverse);
  output_list(call, 3, counts);
}

Kernel compile_unique(Node node) {
  return Kernel::of([axis = optional_axis(node), sorted = node.flag("sorted")](const Call& call) {
    unique(call, Slices(call, axis), sorted);
  });
}

bool takes_ordered(Node node) { return has_order(node.input(0).dtype()); }
bool takes_reals_or_bools(Node node) {
  return takes_reals(node) || node.input(0).dtype() == DType::boolean;
}

}  // namespace

void add_selections(KernelTable& table) {
  table["TopK"] = {compile_top_k, takes_ordered};
  table["NonZero"] = {[](Node) { return Kernel::of(non_zero); }, takes_reals_or_bools};
  table["Compress"] = {compile_compress};
  table["Unique"] = {compile_unique, takes_ordered};
}

}  // namespace graft::generic::network
