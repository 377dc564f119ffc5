// Products of bytes, and conversions between bytes and floats.
#define HWY_WANT_AVX3_DL  // The target that has VNNI, which only this file gains from.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/bytes.cpp"
#include "vector/bytes.h"

#include <hwy/foreach_target.h>

#include <cstring>

#include "vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::simd::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<int32_t> words;
constexpr hn::ScalableTag<uint32_t> unsigned_words;
constexpr hn::Rebind<uint8_t, hn::ScalableTag<float>> narrow;
using Words = hn::Vec<hn::ScalableTag<int32_t>>;

// Adds to each lane the four products of its unsigned bytes in `x` and its signed ones in `w`.
// pmaddubsw would be faster than widening, but it saturates.
HWY_INLINE Words add_quads(Words sum, Words x, Words w) {
#if HWY_TARGET == HWY_AVX3_DL
  // With the intrinsic, GCC 12 copies every sum to another register and back.
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(w.raw));
#elif HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  const hn::ScalableTag<int16_t> halves;
  const auto levels = hn::BitCast(hn::ScalableTag<uint16_t>(), x);
  const auto weights = hn::BitCast(halves, w);
  Words unused = hn::Zero(words);
  sum = hn::ReorderWidenMulAccumulate(words, hn::BitCast(halves, levels) & hn::Set(halves, 255),
                                      hn::ShiftRight<8>(hn::ShiftLeft<8>(weights)), sum, unused);
  sum = hn::ReorderWidenMulAccumulate(words, hn::BitCast(halves, hn::ShiftRight<8>(levels)),
                                      hn::ShiftRight<8>(weights), sum, unused);
#else
  GRAFT_UNROLL for (int shift = 0; shift < 32; shift += 8) sum +=
      (hn::ShiftRightSame(x, shift) & hn::Set(words, 255)) *
      hn::ShiftRight<24>(hn::ShiftLeftSame(w, 24 - shift));
#endif
  return sum;
}

template <size_t Count>
HWY_INLINE void store_sums(std::array<Words, Count>& sums, bool as_floats, int32_t* to,
                           int64_t stride) {
  if (as_floats) {
    GRAFT_UNROLL for (Words& sum : sums) sum = hn::BitCast(words, hn::ConvertTo(d, sum));
  }
  GRAFT_UNROLL for (size_t i = 0; i < Count; ++i) hn::StoreU(sums[i], words, to + i * stride);
}

// Widening needs registers of its own.
constexpr int tile_rows = HWY_TARGET == HWY_AVX3_DL || HWY_TARGET == HWY_AVX3 ? 6 : 4;
constexpr int tile_vectors = HWY_TARGET == HWY_AVX3_DL ? 4 : HWY_TARGET == HWY_AVX3 ? 3 : 2;
static_assert(tile_vectors * lanes <= widest_byte_panel);

// sum((x - xz) * (w - wz)) = sum(x * w) - xz * sum(w) - wz * sum(x - xz)
template <int Height, int Width>
void multiply_tiles(const ByteBlock& block, const BytePanel& panel, int64_t row, int64_t count,
                    int32_t* output, const int8_t*& lookahead) {
  constexpr int64_t width = Width * lanes;
  alignas(64) std::array<int32_t, width> start;
  GRAFT_UNROLL for (int64_t c = 0; c < width; c += lanes) hn::Store(
      hn::LoadU(words, panel.totals + c) * hn::Set(words, -block.zero_point), words, &start[c]);
  const int8_t* ahead = lookahead;
  for (; count > 0; --count, row += Height) {
    std::array<Words, Height * Width> sums;
    GRAFT_UNROLL for (int i = 0; i < Height * Width; ++i) sums[i] =
        hn::Load(words, &start[i % Width * lanes]);
    std::array<const uint8_t*, Height> left;
    GRAFT_UNROLL for (int r = 0; r < Height; ++r) left[r] = block.rows[row + r];
    const auto* right = reinterpret_cast<const int32_t*>(panel.data);
    for (const int64_t offset : block.offsets) {
      const int64_t end = offset + block.length;
      for (int64_t k = offset; k < end; k += quad, right += width, ahead += 64) {
        __builtin_prefetch(ahead, 0, 2);
        std::array<Words, Width> weights;
        GRAFT_UNROLL for (int v = 0; v < Width; ++v) weights[v] =
            hn::LoadU(words, right + v * lanes);
        GRAFT_UNROLL for (int r = 0; r < Height; ++r) {
          int32_t four;
          std::memcpy(&four, left[r] + k, quad);
          const Words levels = hn::Set(words, four);
          GRAFT_UNROLL for (int v = 0; v < Width; ++v) sums[r * Width + v] =
              add_quads(sums[r * Width + v], levels, weights[v]);
        }
      }
    }
    if (block.row_totals) {
      GRAFT_UNROLL for (int i = 0; i < Height * Width; ++i) sums[i] -=
          hn::LoadU(words, panel.zero_points + i % Width * lanes) *
          hn::Set(words, block.row_totals[row + i / Width]);
    }
    store_sums(sums, block.gives_floats, output + row * width, lanes);
  }
  lookahead = ahead;
}

template <int... Index>
constexpr auto tile_table(std::integer_sequence<int, Index...> /*indices*/) {
  return std::array{multiply_tiles<Index / tile_vectors + 1, Index % tile_vectors + 1>...};
}

// Up to `count` bytes, one for each lane.
HWY_INLINE auto load_bytes(const uint8_t* from, int64_t count) {
  if (count >= lanes) return hn::LoadU(narrow, from);
#if HWY_MEM_OPS_MIGHT_FAULT
  std::array<uint8_t, lanes> padded{};
  std::copy_n(from, count, padded.data());
  return hn::LoadU(narrow, padded.data());
#else
  return hn::MaskedLoad(hn::FirstN(narrow, count), narrow, from);
#endif
}

HWY_INLINE void store_bytes(hn::Vec<decltype(narrow)> bytes, uint8_t* to, int64_t count) {
  if (count >= lanes) return hn::StoreU(bytes, narrow, to);
#if HWY_MEM_OPS_MIGHT_FAULT
  std::array<uint8_t, lanes> padded{};
  hn::StoreU(bytes, narrow, padded.data());
  std::copy_n(padded.data(), count, to);
#else
  hn::BlendedStore(bytes, hn::FirstN(narrow, count), narrow, to);
#endif
}

// Rounds multiples of the scale to bytes, ties to even. NaN gives the lowest level.
struct Rounder {
  HWY_INLINE explicit Rounder(const Grid& grid)
      : low(splat(-grid.zero_point)),
        high(splat(255 - grid.zero_point)),
        offset(hn::Set(unsigned_words, grid.zero_point + grid.flip)) {}

  HWY_INLINE auto operator()(Vec x) const {
    const bool max_drops_nan = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;
    x = hn::Min(max_drops_nan ? hn::Max(x, low) : hn::IfThenElse(x > low, x, low), high);
    // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits.
    const auto levels = hn::BitCast(unsigned_words, x + splat(12582912.0F)) + offset;
#if HWY_TARGET == HWY_AVX3_DL  // Here the TruncateTo of Highway 1.0.3 picks the wrong bytes.
    return hn::Vec<decltype(narrow)>{_mm512_maskz_cvtepi32_epi8(0xffff, levels.raw)};
#else
    return hn::TruncateTo(narrow, levels);
#endif
  }

  Vec low, high;
  hn::Vec<decltype(unsigned_words)> offset;
};

constexpr int64_t scaled_rows = 4;

// Calls `body(values, row, column, rows, count)` with one vector of each of a few rows.
template <class Body>
HWY_INLINE void for_scaled_sums(const Sums sums, const Finish& finish, const Body& body) {
  const auto run = [&](int64_t row, int64_t rows) GRAFT_INLINE_LAMBDA {
    for_vectors(sums.columns, [&](int64_t c, int64_t count) GRAFT_INLINE_LAMBDA {
      const Vec scale =
          sums.scales.step == 0 ? splat(*sums.scales.data) : load(sums.scales.data + c, count);
      const Vec bias = bias_of(finish, c);
      std::array<Vec, scaled_rows> values;
      GRAFT_UNROLL for (int64_t r = 0; r < scaled_rows; ++r) values[r] = hn::MulAdd(
          load(sums.data + (row + std::min(r, rows - 1)) * sums.stride + c, count), scale, bias);
      body(values, row, c, rows, count);
    });
  };
  int64_t row = 0;
  for (; row + scaled_rows <= sums.rows; row += scaled_rows) run(row, scaled_rows);
  if (row < sums.rows) run(row, sums.rows - row);
}

}  // namespace

void quantize(const float* input, int64_t count, const Grid& grid, uint8_t* output) {
  const Rounder round(grid);
  const Vec scale = splat(grid.scale);
  for_vectors(count, [&](int64_t i, int64_t n) GRAFT_INLINE_LAMBDA {
    store_bytes(round(load(input + i, n) / scale), output + i, n);
  });
}

void dequantize(const uint8_t* input, int64_t count, const Grid& grid, float* output) {
  const Words flip = hn::Set(words, grid.flip);
  const Words zero_point = hn::Set(words, grid.zero_point);
  const Vec scale = splat(grid.scale);
  for_vectors(count, [&](int64_t i, int64_t n) GRAFT_INLINE_LAMBDA {
    const Words levels = hn::PromoteTo(words, load_bytes(input + i, n)) ^ flip;
    store(hn::ConvertTo(d, levels - zero_point) * scale, output + i, n);
  });
}

void flip_bytes(const uint8_t* input, int64_t count, uint8_t flip, uint8_t* output) {
  if (flip == 0) return static_cast<void>(std::copy_n(input, count, output));
  for_vectors(count, [&](int64_t i, int64_t n) GRAFT_INLINE_LAMBDA {
    store_bytes(load_bytes(input + i, n) ^ hn::Set(narrow, flip), output + i, n);
  });
}

std::pair<float, float> range_of(const float* input, int64_t count) {
  Vec least = hn::Zero(d), most = least;
  for_vectors(count, [&](int64_t i, int64_t n) GRAFT_INLINE_LAMBDA {
    const Vec x = load(input + i, n);
    const Vec number = hn::IfThenZeroElse(hn::IsNaN(x), x);
    least = hn::Min(least, number);
    most = hn::Max(most, number);
  });
  return {hn::GetLane(hn::MinOfLanes(d, least)), hn::GetLane(hn::MaxOfLanes(d, most))};
}

int64_t byte_panel_vectors() { return tile_vectors; }

void multiply_bytes(const ByteBlock& block, const BytePanel& panel, void* sums) {
  static constexpr auto functions =
      tile_table(std::make_integer_sequence<int, tile_rows * tile_vectors>());
  const auto rows = static_cast<uint32_t>(block.row_count);
  const uint32_t tiles = (rows + tile_rows - 1) / tile_rows;
  const uint32_t height = rows / tiles;
  const uint32_t taller = rows % tiles;
  // The next panel follows this one.
  const int8_t* ahead = panel.data + std::ssize(block.offsets) * block.length * panel.width;
  const auto* function = &functions[(height - 1) * tile_vectors + panel.width / lanes - 1];
  auto* output = static_cast<int32_t*>(sums);
  if (taller > 0) function[tile_vectors](block, panel, 0, taller, output, ahead);
  function[0](block, panel, taller * (height + 1), tiles - taller, output, ahead);
}

void interleave_bytes(const std::array<const uint8_t*, quad>& given, int64_t count, uint8_t flip,
                      int32_t* output) {
  const auto rows = given;
  const hn::ScalableTag<uint8_t> bytes;
  constexpr int64_t step = hn::MaxLanes(bytes);
  auto* to = reinterpret_cast<uint8_t*>(output);
  if (count < step) {
    for (int64_t i = 0; i < count * quad; ++i) to[i] = rows[i % quad][i / quad] ^ flip;
    return;
  }
  const auto mask = hn::Set(bytes, flip);
  for (int64_t next = 0; next < count; next += step) {
    const int64_t i = std::min(next, count - step);  // The last vector overlaps the one before.
    hn::StoreInterleaved4(hn::LoadU(bytes, rows[0] + i) ^ mask,
                          hn::LoadU(bytes, rows[1] + i) ^ mask,
                          hn::LoadU(bytes, rows[2] + i) ^ mask,
                          hn::LoadU(bytes, rows[3] + i) ^ mask, bytes, to + i * quad);
  }
}

void multiply_depthwise(const DepthwiseStrip& given, void* output) {
  const DepthwiseStrip strip = given;
  const Words zero_point = hn::Set(words, -strip.zero_point);
  for (int64_t x = 0; x < strip.pixels; x += depthwise_pixels) {
    std::array<const int32_t*, depthwise_pixels> pixels;
    GRAFT_UNROLL for (int64_t i = 0; i < depthwise_pixels; ++i) pixels[i] =
        strip.words + std::min(x + i, strip.pixels - 1) * strip.step;
    for (int64_t c = 0; c < strip.width; c += lanes) {
      const int32_t* weights = strip.weights + c;
      const Words start = hn::LoadU(words, weights) * zero_point;
      std::array<Words, depthwise_pixels> sums;
      GRAFT_UNROLL for (Words& sum : sums) sum = start;
      for (const int64_t offset : strip.offsets) {
        const Words taps = hn::LoadU(words, weights += strip.width);
        GRAFT_UNROLL for (int64_t i = 0; i < depthwise_pixels; ++i) sums[i] =
            add_quads(sums[i], hn::LoadU(words, pixels[i] + offset + c), taps);
      }
      store_sums(sums, strip.gives_floats, static_cast<int32_t*>(output) + x * strip.width + c,
                 strip.width);
    }
  }
}

void scale_sums(const Sums& sums, const Finish& given, float* output, int64_t stride) {
  const Finish finish = given;  // A copy, which the compiler knows that no store changes.
  for_scaled_sums(
      sums, finish,
      [&](auto& values, int64_t row, int64_t c, int64_t rows, int64_t count) GRAFT_INLINE_LAMBDA {
        finish_pixels(values, finish, output, row * stride + c, stride, rows, count);
      });
}

void requantize(const Sums& sums, const Finish& given, const Grid& grid, uint8_t* output,
                int64_t stride) {
  const Finish finish = given;
  const Rounder round(grid);
  const Vec inverse = splat(1 / grid.scale);
  for_scaled_sums(sums, finish,
                  [&](auto& values, int64_t row, int64_t c, int64_t rows, int64_t count)
                      GRAFT_INLINE_LAMBDA {
                        activate(values, finish);
                        uint8_t* to = output + row * stride + c;
                        GRAFT_UNROLL for (int64_t r = 0; r < scaled_rows; ++r) if (r < rows)
                            store_bytes(round(values[r] * inverse), to + r * stride, count);
                      });
}

}  // namespace graft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::simd {

HWY_EXPORT(quantize);
HWY_EXPORT(dequantize);
HWY_EXPORT(flip_bytes);
HWY_EXPORT(range_of);
HWY_EXPORT(byte_panel_vectors);
HWY_EXPORT(multiply_bytes);
HWY_EXPORT(interleave_bytes);
HWY_EXPORT(multiply_depthwise);
HWY_EXPORT(scale_sums);
HWY_EXPORT(requantize);

void quantize(const float* input, int64_t count, const Grid& grid, uint8_t* output) {
  HWY_DYNAMIC_DISPATCH(quantize)(input, count, grid, output);
}
void dequantize(const uint8_t* input, int64_t count, const Grid& grid, float* output) {
  HWY_DYNAMIC_DISPATCH(dequantize)(input, count, grid, output);
}
void flip_bytes(const uint8_t* input, int64_t count, uint8_t flip, uint8_t* output) {
  HWY_DYNAMIC_DISPATCH(flip_bytes)(input, count, flip, output);
}
std::pair<float, float> range_of(const float* input, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(range_of)(input, count);
}
int64_t byte_panel_vectors() { return HWY_DYNAMIC_DISPATCH(byte_panel_vectors)(); }
void multiply_bytes(const ByteBlock& block, const BytePanel& panel, void* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_bytes)(block, panel, sums);
}
void interleave_bytes(const std::array<const uint8_t*, quad>& rows, int64_t count, uint8_t flip,
                      int32_t* words) {
  HWY_DYNAMIC_DISPATCH(interleave_bytes)(rows, count, flip, words);
}
void multiply_depthwise(const DepthwiseStrip& strip, void* sums) {
  HWY_DYNAMIC_DISPATCH(multiply_depthwise)(strip, sums);
}
void scale_sums(const Sums& sums, const Finish& finish, float* output, int64_t stride) {
  HWY_DYNAMIC_DISPATCH(scale_sums)(sums, finish, output, stride);
}
void requantize(const Sums& sums, const Finish& finish, const Grid& grid, uint8_t* output,
                int64_t stride) {
  HWY_DYNAMIC_DISPATCH(requantize)(sums, finish, grid, output, stride);
}

}  // namespace graft::simd
#endif
