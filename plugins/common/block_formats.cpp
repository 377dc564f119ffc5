// The numbers that are added to `b` are the offsets of a block's fields.
#include "common/block_formats.h"

#include <graft/error.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <ranges>

#include "common/narrow_float.h"

namespace graft {
namespace {

using Bytes = const uint8_t*;

template <class T>
T field(Bytes at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

float half(Bytes at) {
  return static_cast<float>(decode_narrow_float(DType::f16, field<uint16_t>(at)));
}

// Code i, where each `Run` bytes hold one run of codes in their lowest bits, the next above that,
// and so on.
template <int Bits, int Run = 1>
int code(Bytes codes, int i) {
  constexpr int planes = 8 / Bits;
  const int run = i / Run;
  return codes[run / planes * Run + i % Run] >> run % planes * Bits & ((1 << Bits) - 1);
}

int signed_byte(Bytes bytes, int i) { return static_cast<int8_t>(bytes[i]); }

// y[i] = scale * level(i) + offset, for the `Count` elements of a block's `part`.
template <int Count, class Level>
void fill(float* y, int part, float scale, float offset, Level level) {
  for (int i = part * Count; i < (part + 1) * Count; ++i) y[i] = scale * level(i) + offset;
}

// Adding this changes nothing, not even a zero's sign.
constexpr float no_offset = -0.0F;

template <int Count, class Level>
void fill(float* y, float scale, Level level) {
  fill<Count>(y, 0, scale, no_offset, level);
}

constexpr std::array<int8_t, 16> curved_levels{-127, -104, -83, -65, -49, -35, -22, -10,
                                               1,    13,   25,  38,  53,  69,  89,  113};
// Twice the values of float4e2m1.
constexpr std::array<int8_t, 16> float4_levels{0, 1,  2,  3,  4,  6,  8,  12,
                                               0, -1, -2, -3, -4, -6, -8, -12};

int five_bits(Bytes high, int i) { return code<4, 16>(high + 4, i) | code<1>(high, i) << 4; }

void q1_0(Bytes b, float* y) {
  fill<128>(y, half(b), [=](int i) { return 2 * code<1>(b + 2, i) - 1; });
}
void q2_0(Bytes b, float* y) {
  fill<64>(y, half(b), [=](int i) { return code<2>(b + 2, i) - 1; });
}
void q4_0(Bytes b, float* y) {
  fill<32>(y, half(b), [=](int i) { return code<4, 16>(b + 2, i) - 8; });
}
void q4_1(Bytes b, float* y) {
  fill<32>(y, 0, half(b), half(b + 2), [=](int i) { return code<4, 16>(b + 4, i); });
}
void q5_0(Bytes b, float* y) {
  fill<32>(y, half(b), [=](int i) { return five_bits(b + 2, i) - 16; });
}
void q5_1(Bytes b, float* y) {
  fill<32>(y, 0, half(b), half(b + 2), [=](int i) { return five_bits(b + 4, i); });
}
template <int Start>
void q8(Bytes b, float* y) {
  fill<32>(y, half(b), [=](int i) { return signed_byte(b + Start, i); });
}

// In the formats of 256 elements, each part has a small factor of the block's scale.

void q2_k(Bytes b, float* y) {
  const float scale = half(b + 80), least = half(b + 82);
  for (int part = 0; part < 16; ++part) {
    fill<16>(y, part, scale * (b[part] & 15), -(least * (b[part] >> 4)),
             [=](int i) { return code<2, 32>(b + 16, i); });
  }
}

void q3_k(Bytes b, float* y) {
  const float scale = half(b + 108);
  for (int part = 0; part < 16; ++part) {
    const int factor = (code<4, 8>(b + 96, part) | code<2, 4>(b + 104, part) << 4) - 32;
    fill<16>(y, part, scale * factor, no_offset,
             [=](int i) { return (code<2, 32>(b + 32, i) | code<1, 32>(b, i) << 2) - 4; });
  }
}

// Sixteen factors of 6 bits lie in 12 bytes. Those of the last four parts are split in two.
template <class Level>
void fill_eight_parts(Bytes b, float* y, Level level) {
  const float scale = half(b), least = half(b + 2);
  for (int part = 0; part < 8; ++part) {
    const auto factor = [=](int kind) {
      const int first = b[4 + 4 * kind + part % 4];
      return part < 4 ? first & 63 : (b[8 + part] >> 4 * kind & 15) | first >> 6 << 4;
    };
    fill<32>(y, part, scale * factor(0), -(least * factor(1)), level);
  }
}
void q4_k(Bytes b, float* y) {
  fill_eight_parts(b, y, [=](int i) { return code<4, 32>(b + 16, i); });
}
void q5_k(Bytes b, float* y) {
  fill_eight_parts(b, y,
                   [=](int i) { return code<4, 32>(b + 48, i) | code<1, 32>(b + 16, i) << 4; });
}

void q6_k(Bytes b, float* y) {
  const float scale = half(b + 208);
  for (int part = 0; part < 16; ++part) {
    fill<16>(y, part, scale * signed_byte(b + 192, part), no_offset,
             [=](int i) { return (code<4, 64>(b, i) | code<2, 32>(b + 128, i) << 4) - 32; });
  }
}

void q8_k(Bytes b, float* y) {
  fill<256>(y, field<float>(b), [=](int i) { return signed_byte(b + 4, i); });
}

void iq4_nl(Bytes b, float* y) {
  fill<32>(y, half(b), [=](int i) { return curved_levels[code<4, 16>(b + 2, i)]; });
}

void iq4_xs(Bytes b, float* y) {
  const float scale = half(b);
  for (int part = 0; part < 8; ++part) {
    const int factor = (code<4>(b + 4, part) | code<2>(b + 2, part) << 4) - 32;
    fill<32>(y, part, scale * factor, no_offset,
             [=](int i) { return curved_levels[code<4, 16>(b + 8, i)]; });
  }
}

// A byte is a fraction of 256, whose digits in base 3 are the codes.
template <int Run, int Digits>
void fill_ternary(Bytes codes, float scale, float* y) {
  constexpr std::array powers{1, 3, 9, 27, 81};
  fill<Run * Digits>(y, scale,
                     [=](int i) { return (codes[i % Run] * powers[i / Run] & 255) * 3 / 256 - 1; });
}
void tq1_0(Bytes b, float* y) {
  const float scale = half(b + 52);
  fill_ternary<32, 5>(b, scale, y);
  fill_ternary<16, 5>(b + 32, scale, y + 160);
  fill_ternary<4, 4>(b + 48, scale, y + 240);
}

void tq2_0(Bytes b, float* y) {
  fill<256>(y, half(b + 64), [=](int i) { return code<2, 32>(b, i) - 1; });
}

void mxfp4(Bytes b, float* y) {
  fill<32>(y, std::ldexp(1.0F, b[0] - 128),
           [=](int i) { return float4_levels[code<4, 16>(b + 1, i)]; });
}

// A scale is a float8e4m3 with no sign and no NaN, in which 127 stands for zero.
void nvfp4(Bytes b, float* y) {
  for (int part = 0; part < 4; ++part) {
    const int exponent = b[part] >> 3 & 15;
    const float digits = (b[part] & 7) + (exponent > 0 ? 8 : 0);
    const float scale = b[part] == 127 ? 0 : std::ldexp(digits, std::max(exponent, 1) - 11);
    fill<16>(y, part, scale, no_offset, [=](int i) { return float4_levels[code<4, 8>(b + 4, i)]; });
  }
}

// The formats iq1_*, iq2_* and iq3_* are missing: their codes index large published tables.
constexpr BlockFormat formats[] = {
    {"gguf:q1_0", 128, 18, q1_0},    {"gguf:q2_0", 64, 18, q2_0},
    {"gguf:q4_0", 32, 18, q4_0},     {"gguf:q4_1", 32, 20, q4_1},
    {"gguf:q5_0", 32, 22, q5_0},     {"gguf:q5_1", 32, 24, q5_1},
    {"gguf:q8_0", 32, 34, q8<2>},    {"gguf:q8_1", 32, 36, q8<4>},
    {"gguf:q2_k", 256, 84, q2_k},    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, q4_k},   {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},   {"gguf:q8_k", 256, 292, q8_k},
    {"gguf:iq4_nl", 32, 18, iq4_nl}, {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},  {"gguf:tq2_0", 256, 66, tq2_0},
    {"gguf:mxfp4", 32, 17, mxfp4},   {"gguf:nvfp4", 64, 36, nvfp4}};

}  // namespace

const BlockFormat& block_format(std::string_view name) {
  const auto* found = std::ranges::find(formats, name, &BlockFormat::name);
  if (found == std::end(formats))
    fail("the format \"", name, "\" is not supported; these are: ",
         join(formats | std::views::transform(&BlockFormat::name)));
  return *found;
}

}  // namespace graft
