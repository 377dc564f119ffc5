// The plugin's parts beside the executor. None of them calls oneDNN.
#pragma once

#include <graft/pass.h>

namespace graft::onednn {

// oneDNN's nChw8c and nChw16c, and their kin of rank 3 and 5.
inline constexpr const char* blocked8 = "dnnl.blocked8";
inline constexpr const char* blocked16 = "dnnl.blocked16";

inline bool is_blocked(std::string_view layout) {
  return layout == blocked8 || layout == blocked16;
}

// Whether a value of this format can be blocked.
inline bool is_channels_second(std::string_view format) {
  return format.starts_with("NC") && format.size() >= 3 && format.size() <= 5;
}

std::vector<Layout> blocked_layouts();
Pass format_refiner();

}  // namespace graft::onednn
