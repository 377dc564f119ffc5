// The matrix product's register tiles.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/product.cpp"
#include <hwy/foreach_target.h>

#include "vector/math-inl.h"
#include "vector/products.h"

HWY_BEFORE_NAMESPACE();
namespace graft::simd::HWY_NAMESPACE {
namespace {

// Sums, one row of the right operand and a broadcast fill 28 of 32 registers, or 15 of 16.
constexpr int tile_rows = has_32_registers ? 8 : 6;
constexpr int paired_tile_rows = has_32_registers ? 6 : 4;  // Pairs need two rows, and their sums.
constexpr int tile_vectors = has_32_registers ? 3 : 2;

// Walks the next panel while this one is in use, so that it arrives from memory in time.
struct Lookahead {
  const char* address;
  int64_t step;
};

// Hides where a pointer comes from. Otherwise the compiler works out all that a tile's end needs
// before its inner loop, and spills that loop's registers to keep it.
template <class T>
HWY_INLINE T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

// Each step of the inner loop looks ahead once for each cache line of weights that it reads.
constexpr int64_t lines_of(int64_t width) { return (width + 15) / 16; }

template <int Height, int Width>
HWY_INLINE void add_products(std::array<Vec, Height * Width>& sums,
                             const std::array<const float*, Height>& left, int64_t k,
                             const float* right) {
  std::array<Vec, Width> weights;
  GRAFT_UNROLL for (int v = 0; v < Width; ++v) weights[v] = load(right + v * lanes);
  GRAFT_UNROLL for (int r = 0; r < Height; ++r) {
    const Vec factor = splat(left[r][k]);
    GRAFT_UNROLL for (int v = 0; v < Width; ++v) sums[r * Width + v] =
        hn::MulAdd(factor, weights[v], sums[r * Width + v]);
  }
}

template <int Height, int Width>
HWY_INLINE void add_stretch(std::array<Vec, Height * Width>& sums,
                            const std::array<const float*, Height>& left, int64_t k, int64_t end,
                            const float* right, Lookahead& ahead) {
  constexpr int64_t width = Width * lanes;
  // A small tile has too few sums to hide the latency of a multiply-add, so it keeps several sets.
  constexpr int sets = 8 / (Height * Width);
  if constexpr (sets > 1) {
    std::array<std::array<Vec, Height * Width>, sets> partial;
    GRAFT_UNROLL for (auto& set : partial) GRAFT_UNROLL for (Vec& sum : set) sum = hn::Zero(d);
    for (; k + sets <= end; k += sets, right += sets * width) {
      GRAFT_UNROLL for (int s = 0; s < sets; ++s)
          add_products<Height, Width>(partial[s], left, k + s, right + s * width);
    }
    GRAFT_UNROLL for (auto& set : partial) GRAFT_UNROLL for (int i = 0; i < Height * Width; ++i)
        sums[i] += set[i];
  }
  constexpr int64_t lines = lines_of(width);
  for (; k < end; ++k, right += width) {
    GRAFT_UNROLL for (int64_t i = 0; i < lines;
                      ++i, ahead.address = opaque(ahead.address + ahead.step))
        __builtin_prefetch(ahead.address, 0, 2);
    add_products<Height, Width>(sums, left, k, right);
  }
}

template <int Height, int Width>
HWY_INLINE void add_pairs(std::array<Vec, Height * Width>& sums,
                          const std::array<const float*, Height>& left, int64_t count,
                          const float* right, Lookahead& ahead) {
  constexpr int64_t width = Width * lanes;
  constexpr int64_t lines = lines_of(width);
  const int64_t step = 3 * lines * ahead.step;
  for (int64_t k = 0; k < 3 * count; k += 3, right += 3 * width, ahead.address += step) {
    GRAFT_UNROLL for (int64_t i = 0; i < 3 * lines; ++i) if (i < lines || step > 64 * lines)
        __builtin_prefetch(ahead.address + 64 * i, 0, 2);
    std::array<Vec, Width> first, second;
    GRAFT_UNROLL for (int v = 0; v < Width; ++v) {
      first[v] = load(right + v * lanes);
      second[v] = load(right + width + v * lanes);
    }
    GRAFT_UNROLL for (int r = 0; r < Height; ++r) {
      const Vec a = splat(left[r][k]);
      const Vec b = splat(left[r][k + 1]);
      GRAFT_UNROLL for (int v = 0; v < Width; ++v) sums[r * Width + v] =
          hn::MulAdd(a + second[v], b + first[v], sums[r * Width + v]);
    }
    add_products<Height, Width>(sums, left, k + 2, right + 2 * width);
  }
}

template <int Height, int Width>
HWY_INLINE void finish_tile(std::array<Vec, Height * Width>& sums, const ProductBlock& block,
                            int64_t row, int64_t column) {
  const int64_t stride = block.output_stride;
  const int64_t last_lanes = block.columns - column - (Width - 1) * lanes;
  const auto each_sum = [&](auto* matrix, const auto& body) GRAFT_INLINE_LAMBDA {
    matrix += row * stride + column;
    GRAFT_UNROLL for (int r = 0; r < Height; ++r, matrix = opaque(matrix + stride)) {
      GRAFT_UNROLL for (int v = 0; v < Width; ++v)
          body(sums[r * Width + v], matrix + v * lanes, v + 1 < Width ? lanes : last_lanes);
    }
  };
  const auto add = [](Vec& sum, const float* at, int64_t n)
                       GRAFT_INLINE_LAMBDA { sum += load(at, n); };
  if (block.accumulates) each_sum(block.output, add);
  if (block.finish) {
    if (block.finish->residual) each_sum(block.finish->residual, add);
    activate(sums, *block.finish);
  }
  each_sum(block.output,
           [](Vec& sum, float* at, int64_t n) GRAFT_INLINE_LAMBDA { store(sum, at, n); });
}

// `count` tiles of `Height` rows each, from `row` on.
template <int Height, int Width, bool IsBalanced>
void multiply_tiles(const ProductBlock& block, const Panel& panel, int64_t row, int64_t count,
                    Lookahead& lookahead) {
  Lookahead ahead = lookahead;
  for (; count > 0; --count, row += Height) {
    const Finish* finish = block.finish;
    std::array<Vec, Height * Width> sums;
    const auto bias = [&](int v) GRAFT_INLINE_LAMBDA {
      return finish ? bias_of(*finish, panel.column + v * lanes) : hn::Zero(d);
    };
    GRAFT_UNROLL for (int v = 0; v < Width; ++v) {
      const Vec start = IsBalanced ? hn::Zero(d) : bias(v);
      GRAFT_UNROLL for (int r = 0; r < Height; ++r) sums[r * Width + v] = start;
    }
    if (finish && finish->residual) {
      const float* line = finish->residual + row * block.output_stride + panel.column;
      GRAFT_UNROLL for (int r = 0; r < Height; ++r, line = opaque(line + block.output_stride)) {
        GRAFT_UNROLL for (int v = 0; v < Width * lanes; v += 16) __builtin_prefetch(line + v);
      }
    }
    std::array<const float*, Height> left;
    GRAFT_UNROLL for (int r = 0; r < Height; ++r) left[r] = block.rows[row + r];
    if (IsBalanced && Height <= paired_tile_rows && block.pairs->count > 0) {
      const Pairs& pairs = *block.pairs;
      GRAFT_UNROLL for (int i = 0; i < Height * Width; ++i) sums[i] =
          splat(pairs.row_terms[row + i / Width]) +
          load(pairs.column_terms + panel.column + i % Width * lanes);
      add_pairs<Height, Width>(sums, left, pairs.count, panel.data + pairs.depth * Width * lanes,
                               ahead);
    }
    for (const Stretch& stretch : block.stretches)
      add_stretch<Height, Width>(sums, left, stretch.offset, stretch.offset + stretch.length,
                                 panel.data + stretch.depth * Width * lanes, ahead);
    if constexpr (IsBalanced) {
      const Pairs& pairs = *opaque(block.pairs);
      GRAFT_UNROLL for (int v = 0; v < Width; ++v) {
        const Vec of_column = load(pairs.column_factors + panel.column + v * lanes);
        const Vec shift = bias(v);
        GRAFT_UNROLL for (int r = 0; r < Height; ++r) sums[r * Width + v] =
            hn::MulAdd(sums[r * Width + v] * splat(pairs.row_factors[row + r]), of_column, shift);
      }
    }
    finish_tile<Height, Width>(sums, *opaque(&block), row, panel.column);
  }
  lookahead = ahead;
}

using TileFunction = void (*)(const ProductBlock&, const Panel&, int64_t, int64_t, Lookahead&);

template <bool IsBalanced, int... Index>
constexpr auto tile_table(std::integer_sequence<int, Index...> /*indices*/) {
  return std::array<TileFunction, sizeof...(Index)>{
      multiply_tiles<Index / tile_vectors + 1, Index % tile_vectors + 1, IsBalanced>...};
}

}  // namespace

void multiply_block(const ProductBlock& block) {
  static constexpr auto plain =
      tile_table<false>(std::make_integer_sequence<int, tile_rows * tile_vectors>());
  static constexpr auto balanced =
      tile_table<true>(std::make_integer_sequence<int, tile_rows * tile_vectors>());
  const TileFunction* functions = block.pairs ? balanced.data() : plain.data();
  // Tiles of nearly equal height, because a short last one would run below the peak.
  const auto rows = static_cast<uint32_t>(block.row_count);
  const uint32_t tiles = block.pairs && block.pairs->count > 0
                             ? (rows + paired_tile_rows - 1) / paired_tile_rows
                             : (rows + tile_rows - 1) / tile_rows;
  const uint32_t height = rows / tiles;
  const uint32_t taller = rows % tiles;
  const int64_t depth = block.pairs               ? block.pairs->depth
                        : block.stretches.empty() ? 0
                                                  : block.stretches.front().depth;
  for (const Panel& panel : block.panels) {
    const Panel* following = &panel == &block.panels.back() ? nullptr : &panel + 1;
    const float* next = following ? following->data + depth * following->width : block.next;
    const auto row_bytes =
        static_cast<uint32_t>((following ? following : &panel)->width * sizeof(float));
    const auto looks = static_cast<uint32_t>(tiles * lines_of(panel.width));
    Lookahead ahead{reinterpret_cast<const char*>(next ? next : panel.data),
                    next ? std::min((row_bytes + looks - 1) / looks, 64U) : 0};
    const TileFunction* function =
        &functions[(height - 1) * tile_vectors + panel.width / lanes - 1];
    if (taller > 0) function[tile_vectors](block, panel, 0, taller, ahead);
    function[0](block, panel, taller * (height + 1), tiles - taller, ahead);
  }
}

void finish_rows(float* data, int64_t rows, int64_t columns, const Finish& given) {
  const Finish finish = given;  // Which the compiler knows that no store changes.
  // A single column is one long row, with the same bias throughout.
  const bool is_column = columns == 1;
  if (is_column) std::swap(rows, columns);
  constexpr int64_t together = 4;
  for (int64_t row = 0; row < rows; row += together) {
    for_vectors(columns, [&](int64_t c, int64_t count) GRAFT_INLINE_LAMBDA {
      const Vec bias = is_column && finish.bias ? splat(*finish.bias) : bias_of(finish, c);
      std::array<Vec, together> sums;
      GRAFT_UNROLL for (int64_t r = 0; r < together; ++r) sums[r] =
          load(data + std::min(row + r, rows - 1) * columns + c, count) + bias;
      finish_pixels(sums, finish, data, row * columns + c, columns, rows - row, count);
    });
  }
}

Target current_target() {
#if HWY_ARCH_X86
  const bool has_spare_adders = HWY_TARGET <= HWY_AVX3 && __builtin_cpu_is("amd");
#else
  const bool has_spare_adders = false;
#endif
  return {hwy::TargetName(HWY_TARGET), lanes, has_spare_adders, tile_vectors};
}

}  // namespace graft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::simd {

HWY_EXPORT(multiply_block);
HWY_EXPORT(finish_rows);
HWY_EXPORT(current_target);

void multiply_block(const ProductBlock& block) { HWY_DYNAMIC_DISPATCH(multiply_block)(block); }
void finish_rows(float* data, int64_t rows, int64_t columns, const Finish& finish) {
  HWY_DYNAMIC_DISPATCH(finish_rows)(data, rows, columns, finish);
}
Target current_target() { return HWY_DYNAMIC_DISPATCH(current_target)(); }

}  // namespace graft::simd
#endif
