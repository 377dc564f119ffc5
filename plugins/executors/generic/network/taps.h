// Which input each tap of a sliding window reads, at any spatial rank.
#pragma once

#include <functional>

#include "common/window.h"

namespace graft::generic::network {

// The windows of some consecutive outputs of one plane. All planes have the same.
struct WindowTile {
  static constexpr int64_t in_padding = -1;
  static constexpr int64_t beyond_padding = -2;

  // For each tap of output `first + index`: an offset in the input's plane, or a constant above.
  Ints window(int64_t index) const { return Ints(sources).subspan(index * taps, taps); }

  int64_t first = 0;
  int64_t count = 0;
  int64_t taps = 1;
  std::vector<int64_t> sources;
};

// Covers the output's plane with tiles that are small enough for the cache.
void for_each_tile(const WindowAxes& axes, const std::function<void(const WindowTile&)>& visit);

}  // namespace graft::generic::network
