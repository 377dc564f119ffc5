// The attributes of Pack and Unpack.
#pragma once

#include <graft/graph.h>

#include <bit>

namespace graft {

// Each `size` codes are the digits of one number of `bits` bits, the lowest first.
struct DigitGroups {
  template <class Reader>
  explicit DigitGroups(const AttributeReader<Reader>& op) {
    require(op.has("bits") != op.has("radix") && op.has("radix") == op.has("group_size"),
            R"(it needs either the attribute "bits", or "radix" and "group_size")");
    if (op.has("bits")) {
      bits = op.integer("bits");
      require(bits >= 1 && bits <= 8, R"(attribute "bits" must be from 1 to 8)");
      radix = int64_t{1} << bits;
      return;
    }
    radix = op.integer("radix");
    size = op.integer("group_size");
    require(radix >= 2 && radix <= 256, R"(attribute "radix" must be from 2 to 256)");
    require(size >= 1, R"(attribute "group_size" must be at least 1)");
    int64_t numbers = 1;
    for (int64_t digit = 0; digit < size; ++digit, numbers *= radix)
      require(numbers <= INT64_MAX / radix, size, " digits of radix ", radix, " overflow int64");
    bits = std::bit_width(static_cast<uint64_t>(numbers - 1));
  }

  int64_t radix;
  int64_t size = 1;
  int64_t bits;
};

}  // namespace graft
