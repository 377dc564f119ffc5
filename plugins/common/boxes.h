// Kernels that copy boxes of elements, by their size alone; where nothing need move, views.
#pragma once

#include <graft/graph.h>
#include <graft/kernel.h>

#include "common/strided.h"

namespace graft {

// Zero, false or the empty string, in an element of any type.
alignas(GraftString) inline constexpr std::array<std::byte, sizeof(GraftString)> zero_element{};

inline bool pays_to_share(const Call& call, int64_t elements) {
  return elements >= (int64_t{1} << 16) && call.threads() > 1;
}

void share_copy(const Call& call, const StridedCopy& copy, const std::byte* from, std::byte* to);

// Output 0 is what `copy` takes from input 0.
void prepare_copy(const Preparation& op, const StridedCopy& copy);

// Whether input 0 and output 0 lie with axis 1 moved to the end.
struct ChannelsLast {
  bool input = false;
  bool output = false;
};

// For Slice, Pad, DepthToSpace and SpaceToDepth.
Kernel compile_box_copy(Node node, ChannelsLast stored = {});

}  // namespace graft
