// Depthwise convolution without a change of layout.
#pragma once

#include "group.h"

namespace graft::simd {

// Whether the group is one such Conv, of stride 1, and its input comes plain.
bool suits_planes(const Group& group);
Kernel compile_plane_conv(Node node);

}  // namespace graft::simd
