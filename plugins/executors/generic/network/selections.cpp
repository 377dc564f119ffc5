// TopK, NonZero, Compress and Unique.
#include <map>

#include "common/convert.h"
#include "common/strided.h"
#include "network/network.h"
#include "network/order_keys.h"
#include "share.h"

namespace graft::generic::network {
namespace {

// A key, lowest for the best, and an index: of equal elements, the earlier comes first.
using Ranking = std::vector<std::pair<uint64_t, int64_t>>;

// Leaves the best k, with the worst of them last.
void keep_best(Ranking& ranking, size_t k) {
  std::nth_element(ranking.begin(), ranking.begin() + k - 1, ranking.end());
  ranking.resize(k);
}

// Moves the last to its place among the others, which are in order.
void sort_in_last(Ranking& ranking) {
  const auto last = ranking.back();
  auto place = ranking.end() - 1;
  for (; place != ranking.begin() && last.first < place[-1].first; --place) *place = place[-1];
  *place = last;
}

// A few candidates stay in order; more gather until there are twice too many. Once there are
// enough, most elements fall short of the worst that was kept, and cost one comparison.
template <class T>
void rank_line(const T* x, int64_t step, int64_t length, size_t k, bool largest, Ranking& ranking) {
  constexpr size_t few = 16;
  ranking.clear();
  std::optional<T> worst;
  for (int64_t i = 0; i < length; ++i) {
    const T item = x[i * step];
    if (worst && (largest ? item <= *worst : item >= *worst)) [[likely]]
      continue;
    ranking.emplace_back(largest ? ~order_key(item) : order_key(item), i);
    if (k <= few) sort_in_last(ranking);
    if (ranking.size() < (k <= few ? k : 2 * k)) continue;
    k <= few ? ranking.resize(k) : keep_best(ranking, k);
    worst = x[ranking.back().second * step];
  }
  if (k <= few) return;
  keep_best(ranking, k);
  std::sort(ranking.begin(), ranking.end());
}

void top_k(const Call& call, int64_t axis, bool largest) {
  const Tensor x = call.input(0);
  const AxisSplit from(x, axis);
  const AxisSplit to(call.output(), axis);
  const auto keys = x.dtype() == DType::f32 ? std::vector<uint64_t>() : order_keys(x);
  const size_t size = size_of(x.dtype());
  share(call, from.lines(), x.count(), [&](int64_t line, int64_t end) {
    for (Ranking ranking; line < end; ++line) {
      const int64_t start = from.line_start(line);
      const auto rank = [&](const auto* items) {
        rank_line(items + start, from.inner, from.size, to.size, largest, ranking);
      };
      keys.empty() ? rank(x.data<float>()) : rank(keys.data());
      int64_t target = to.line_start(line);
      for (const auto& [key, index] : ranking) {
        copy_bytes(call.output().data() + target * size,
                   x.data() + (start + index * from.inner) * size, size);
        if (call.output(1)) call.output(1).data<int64_t>()[target] = index;
        target += to.inner;
      }
    }
  });
}

Kernel compile_top_k(Node node) {
  return Kernel::of([axis = node.integer("axis"), largest = node.flag("largest")](
                        const Call& call) { top_k(call, axis, largest); });
}

void non_zero(const Call& call) {
  const Tensor x = call.input(0);
  const Sizes shape = x.shape();
  std::vector<uint8_t> flags(x.count());
  Converter(x.dtype(), DType::boolean)(x.data(), 1, flags.data(), x.count());
  const int64_t total = x.count() - std::count(flags.begin(), flags.end(), 0);
  auto* indices = call.allocate_output(0, {std::ssize(shape), total}).data<int64_t>();
  if (shape.empty()) return;

  // Each column is written, and kept only if it is set, so that there is no branch to mispredict.
  const int64_t length = shape.back();
  int64_t* columns = indices + (shape.size() - 1) * total;
  for (int64_t row = 0, found = 0; found < total; ++row) {
    const int64_t first = found;
    const uint8_t* flag = &flags[row * length];
    for (int64_t column = 0; column < length && found < total; ++column) {
      columns[found] = column;
      found += flag[column] != 0 ? 1 : 0;
    }
    for (int64_t axis = std::ssize(shape) - 2, rest = row; axis >= 0; rest /= shape[axis--])
      std::fill_n(indices + axis * total + first, found - first, rest % shape[axis]);
  }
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
    for (int64_t slab = 0; slab < split_.outer; ++slab) {
      const uint64_t* of_a = keys.data() + (slab * split_.size + a) * split_.inner;
      const uint64_t* of_b = keys.data() + (slab * split_.size + b) * split_.inner;
      for (int64_t i = 0; i < split_.inner; ++i)
        if (of_a[i] != of_b[i]) return of_a[i] < of_b[i];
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
  std::vector<const int64_t*> place_of(slices.count());
  for (int64_t i = 0; i < slices.count(); ++i)
    place_of[i] = &places.try_emplace(i, std::ssize(places)).first->second;

  std::vector<int64_t> firsts(places.size());
  int64_t rank = 0;
  for (auto& [first, place] : places) {
    if (sorted) place = rank++;
    firsts[place] = first;
  }
  std::vector<int64_t> inverse(slices.count());
  std::vector<int64_t> counts(places.size());
  for (int64_t i = 0; i < slices.count(); ++i) {
    inverse[i] = *place_of[i];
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
