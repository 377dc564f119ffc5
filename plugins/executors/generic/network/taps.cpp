#include "network/taps.h"

#include <ranges>

namespace graft::generic::network {
namespace {

int64_t locate(const WindowAxis& axis, int64_t index, int64_t stride) {
  if (index >= 0 && index < axis.input) return index * stride;
  return index < axis.input + axis.pad_end ? WindowTile::in_padding : WindowTile::beyond_padding;
}

// Fills the window an axis at a time, from the last: each tap of an axis repeats the taps so far.
void locate_window(const WindowAxes& axes, int64_t output, int64_t* window) {
  window[0] = 0;
  int64_t taps = 1;
  int64_t stride = 1;
  for (const WindowAxis& axis : std::views::reverse(axes)) {
    const int64_t start = output % axis.output * axis.stride - axis.pad_begin;
    for (int64_t tap = axis.kernel - 1; tap >= 0; --tap) {
      const int64_t offset = locate(axis, start + tap * axis.dilation, stride);
      for (int64_t i = 0; i < taps; ++i) {
        const int64_t least = std::min(offset, window[i]);
        window[tap * taps + i] = least < 0 ? least : offset + window[i];
      }
    }
    output /= axis.output;
    taps *= axis.kernel;
    stride *= axis.input;
  }
}

}  // namespace

void for_each_tile(const WindowAxes& axes, const std::function<void(const WindowTile&)>& visit) {
  constexpr int64_t most_outputs = 256;
  constexpr int64_t most_sources = 1 << 16;

  Sizes kernel;
  Sizes plane;
  for (const WindowAxis& axis : axes) {
    kernel.push_back(axis.kernel);
    plane.push_back(axis.output);
  }
  const int64_t outputs = product(plane);
  WindowTile tile{.taps = product(kernel)};
  const int64_t step = std::clamp<int64_t>(most_sources / tile.taps, 1, most_outputs);
  for (; tile.first < outputs; tile.first += step) {
    tile.count = std::min(step, outputs - tile.first);
    tile.sources.resize(tile.count * tile.taps);
    for (int64_t i = 0; i < tile.count; ++i)
      locate_window(axes, tile.first + i, &tile.sources[i * tile.taps]);
    visit(tile);
  }
}

}  // namespace graft::generic::network
