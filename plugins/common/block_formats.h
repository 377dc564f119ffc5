// The formats of DequantizePacked: GGUF's blocks of small integers with their scales.
#pragma once

#include <cstdint>
#include <string_view>

namespace graft {

struct BlockFormat {
  static constexpr int64_t most_elements = 256;

  std::string_view name;
  int64_t elements;
  int64_t bytes;
  void (*decode)(const uint8_t* block, float* elements);
};

// Fails if there is none of this name.
const BlockFormat& block_format(std::string_view name);

}  // namespace graft
