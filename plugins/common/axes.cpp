#include "common/axes.h"

namespace graft {
namespace {

// No axis that fits in memory is this long, so a bound this far out means "to the end".
constexpr int64_t endless = int64_t{1} << 48;

// The axes that `count` parameters apply to: those listed, or else the first ones.
Sizes axes_or_leading(Ints axes, size_t count, size_t rank) {
  Sizes leading;
  while (axes.empty() && leading.size() < count) leading.push_back(leading.size());
  const Sizes result = normalize_axes(axes.empty() ? Ints(leading) : axes, rank);
  require(result.size() == count, "axes ", axes, " do not match parameters for ", count, " axes");
  return result;
}

// Counts a negative bound from the end, and clamps it to [lowest, highest].
Dim slice_bound(Dim bound, Dim size, Dim lowest, Dim highest) {
  const auto [least, most] = bound.range();
  if (least >= endless) return highest;
  if (least >= 0) return min(bound, highest);
  if (most <= -endless) return min(lowest, highest);
  if (most < 0) return min(max(bound + size, lowest), highest);
  return Dim::unknown();
}

}  // namespace

Sizes normalize_axes(Ints axes, size_t rank) {
  Sizes result;
  for (const int64_t axis : axes) {
    const auto normal = static_cast<int64_t>(normalize_axis(axis, rank));
    require(!std::ranges::contains(result, normal), "axes ", axes, " repeat");
    result.push_back(normal);
  }
  return result;
}

AxisSet axis_set(Ints axes, size_t rank) {
  require(rank <= GRAFT_MAX_RANK, "the rank is above the limit of ", GRAFT_MAX_RANK);
  AxisSet set;
  for (const int64_t axis : normalize_axes(axes, rank)) set.set(axis);
  return set;
}

Sizes listed_integers(Tensor list) {
  Sizes items;
  for (int64_t i = 0; list && i < list.count(); ++i) items.push_back(list.at<int64_t>(i));
  return items;
}

Sizes transpose_permutation(Ints perm, size_t rank) {
  if (!perm.empty()) {
    require(perm.size() == rank, "perm ", perm, " does not fit rank ", rank);
    return normalize_axes(perm, rank);
  }
  Sizes reversed;
  for (size_t i = rank; i-- > 0;) reversed.push_back(i);
  return reversed;
}

std::pair<size_t, size_t> reported_axes(int64_t start, std::optional<int64_t> end, size_t rank) {
  const auto size = static_cast<int64_t>(rank);
  const auto clamp = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + size : axis, 0, size);
  };
  return {clamp(start), std::max(clamp(start), clamp(end.value_or(size)))};
}

AxisSet reduced_axes(Ints axes, bool noop_with_empty_axes, size_t rank) {
  if (axes.empty() && !noop_with_empty_axes) return {(uint64_t{1} << rank) - 1};
  return axis_set(axes, rank);
}

SliceWindow slice_window(const Shape& input, std::span<const Dim> starts, std::span<const Dim> ends,
                         Ints axes, Ints steps) {
  require(ends.size() == starts.size() && (steps.empty() || steps.size() == starts.size()),
          "starts, ends and steps differ in length");
  const Sizes sliced = axes_or_leading(axes, starts.size(), input.size());
  SliceWindow window{Shape::filled(input.size(), 0), input, Sizes::filled(input.size(), 1)};
  for (size_t i = 0; i < sliced.size(); ++i) {
    const int64_t step = steps.empty() ? 1 : std::clamp(steps[i], -endless, endless);
    require(step != 0, "a step is zero");
    if (step == 1 && starts[i].is(0) && ends[i].range().first >= endless) continue;
    const int64_t axis = sliced[i];
    const Dim size = input[axis];
    const Dim highest = step > 0 ? size : size - 1;
    const Dim first = slice_bound(starts[i], size, 0, highest);
    const Dim last = slice_bound(ends[i], size, step > 0 ? 0 : -1, highest);
    const Dim count = max(ceil_div(step > 0 ? last - first : first - last, std::abs(step)), 0);
    window.first[axis] = first;
    window.sizes[axis] = count;
    if (!count.is(0) && !count.is(1)) window.steps[axis] = step;
  }
  return window;
}

SliceWindow slice_window(const Operands& slice) {
  const Shape starts = Ints(listed_integers(slice.input(1)));
  const Shape ends = Ints(listed_integers(slice.input(2)));
  return slice_window(slice.input(0).dims(), starts, ends, listed_integers(slice.input(3)),
                      listed_integers(slice.input(4)));
}

Margins pad_margins(size_t rank, std::span<const Dim> pads, Ints axes) {
  const size_t count = axes.empty() ? rank : axes.size();
  require(pads.size() == 2 * count, "pads has ", pads.size(), " items; it needs ", 2 * count);
  const Sizes padded = axes_or_leading(axes, count, rank);
  Margins margins{Shape::filled(rank, 0), Shape::filled(rank, 0)};
  for (size_t i = 0; i < count; ++i) {
    margins.before[padded[i]] = pads[i];
    margins.after[padded[i]] = pads[count + i];
  }
  return margins;
}

}  // namespace graft
