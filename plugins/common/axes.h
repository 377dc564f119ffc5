// Which axes and positions an op works on, read alike by its shape rule and its kernels.
#pragma once

#include <graft/graph.h>
#include <graft/kernel.h>

#include <bitset>

namespace graft {

using AxisSet = std::bitset<GRAFT_MAX_RANK>;

// Both count negative axes from the end, and refuse repeated ones.
Sizes normalize_axes(Ints axes, size_t rank);
AxisSet axis_set(Ints axes, size_t rank);

// The contents of an integer value input; empty if it is omitted.
Sizes listed_integers(Tensor list);

// Of Transpose. With no `perm`, the axes are reversed.
Sizes transpose_permutation(Ints perm, size_t rank);

// Of Shape: the axes [first, last) that it reports.
std::pair<size_t, size_t> reported_axes(int64_t start, std::optional<int64_t> end, size_t rank);

// Of a Reduce op.
AxisSet reduced_axes(Ints axes, bool noop_with_empty_axes, size_t rank);

// What Slice takes from each axis of its input.
struct SliceWindow {
  Shape first;
  Shape sizes;
  Sizes steps;
};

// `axes` and `steps` are empty where omitted.
SliceWindow slice_window(const Shape& input, std::span<const Dim> starts, std::span<const Dim> ends,
                         Ints axes, Ints steps);
SliceWindow slice_window(const Operands& slice);

// What Pad adds at the ends of each axis; a negative margin crops.
struct Margins {
  Shape before;
  Shape after;
};

Margins pad_margins(size_t rank, std::span<const Dim> pads, Ints axes);

}  // namespace graft
