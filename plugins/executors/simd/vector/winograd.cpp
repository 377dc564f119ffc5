// Winograd's transforms: Y = At [(G g Gt) * (Bt d B)] A, at the points 0, 1, -1, (2, -2,) infinity.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector/winograd.cpp"
#include <hwy/foreach_target.h>

#include "toom_cook.h"
#include "vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::simd::HWY_NAMESPACE {
namespace {

template <size_t Count>
using Line = std::array<Vec, Count>;

HWY_INLINE Vec plus(Vec a, float factor, Vec b) { return hn::MulAdd(splat(factor), b, a); }

// Bt
HWY_INLINE Line<4> spread_input(const Line<4>& x) {
  return {x[0] - x[2], x[1] + x[2], x[2] - x[1], x[3] - x[1]};
}
HWY_INLINE Line<6> spread_input(const Line<6>& x) {
  const Vec even_1 = plus(x[4], -4, x[2]);
  const Vec odd_1 = plus(x[3], -4, x[1]);
  const Vec even_2 = x[4] - x[2];
  const Vec odd_2 = x[3] - x[1];
  return {plus(even_2, 4, x[0] - x[2]), even_1 + odd_1,          even_1 - odd_1,
          plus(even_2, 2, odd_2),       plus(even_2, -2, odd_2), plus(x[5] - x[3], -4, odd_2)};
}

// G
template <size_t Points>
HWY_INLINE Line<Points> spread_weights(const Line<3>& g) {
  const Vec even = g[0] + g[2];
  if constexpr (Points == 4) {
    return {g[0], (even + g[1]) * splat(0.5F), (even - g[1]) * splat(0.5F), g[2]};
  } else {
    const Vec even_2 = plus(g[0], 4, g[2]);
    return {g[0] * splat(0.25F),
            (even + g[1]) * splat(-1.0F / 6),
            (even - g[1]) * splat(-1.0F / 6),
            plus(even_2, 2, g[1]) * splat(1.0F / 24),
            plus(even_2, -2, g[1]) * splat(1.0F / 24),
            g[2]};
  }
}

// At
HWY_INLINE Line<2> gather_output(const Line<4>& m) {
  return {m[0] + m[1] + m[2], m[1] - m[2] + m[3]};
}
HWY_INLINE Line<4> gather_output(const Line<6>& m) {
  const Vec even_1 = m[1] + m[2];
  const Vec odd_1 = m[1] - m[2];
  const Vec even_2 = m[3] + m[4];
  const Vec odd_2 = m[3] - m[4];
  return {m[0] + even_1 + even_2, plus(odd_1, 2, odd_2), plus(even_1, 4, even_2),
          plus(odd_1, 8, odd_2) + m[5]};
}

// Applies `transform` down the columns of `read(y, x)`, then along the rows, for `write(y, row)`.
template <size_t From, size_t To, class Read, class Transform, class Write>
HWY_INLINE void transform_square(const Read& read, const Transform& transform, const Write& write) {
  std::array<Line<From>, To> half;
  GRAFT_UNROLL for (size_t x = 0; x < From; ++x) {
    Line<From> column;
    GRAFT_UNROLL for (size_t y = 0; y < From; ++y) column[y] = read(y, x);
    const Line<To> mixed = transform(column);
    GRAFT_UNROLL for (size_t y = 0; y < To; ++y) half[y][x] = mixed[y];
  }
  GRAFT_UNROLL for (size_t y = 0; y < To; ++y) write(y, transform(half[y]));
}

template <size_t Points>
HWY_INLINE void store_points(const Line<Points>& row, int64_t y, float* points, int64_t stride,
                             int64_t count) {
  GRAFT_UNROLL for (size_t x = 0; x < Points; ++x)
      store(row[x], points + (y * Points + x) * stride, count);
}

// The points have room for whole vectors.
template <size_t Points, bool AtEdge>
void transform_input(const WinogradTile tile, const float* image, float* points) {
  const int64_t corner = (tile.y * tile.width + tile.x) * tile.channels;
  for (int64_t c = 0; c < tile.channels; c += lanes) {
    const auto read = [&](int64_t y, int64_t x) GRAFT_INLINE_LAMBDA {
      if (AtEdge && (static_cast<uint64_t>(tile.y + y) >= static_cast<uint64_t>(tile.height) ||
                     static_cast<uint64_t>(tile.x + x) >= static_cast<uint64_t>(tile.width)))
        return hn::Zero(d);
      const float* input = image + (corner + (y * tile.width + x) * tile.channels + c);
      if (x >= 2) __builtin_prefetch(input + (Points - 2) * tile.channels, 0, 2);
      return load(input, AtEdge ? tile.channels - c : lanes);
    };
    transform_square<Points, Points>(
        read, [](const Line<Points>& line) GRAFT_INLINE_LAMBDA { return spread_input(line); },
        [&](int64_t y, const Line<Points>& row)
            GRAFT_INLINE_LAMBDA { store_points(row, y, points + c, tile.point_stride, lanes); });
  }
}

template <size_t Points>
bool transform_output(const WinogradTile tile, const float* points, float* image,
                      const Finish finish) {
  Vec poison = hn::Zero(d);  // Zero times infinity or NaN is NaN.
  for (int64_t c = 0; c < tile.channels; c += lanes) {
    const auto read = [&](int64_t y, int64_t x) GRAFT_INLINE_LAMBDA {
      return load(points + (y * Points + x) * tile.point_stride + c);
    };
    const auto write = [&](int64_t y, Line<Points - 2> row) GRAFT_INLINE_LAMBDA {
      if (tile.y + y >= tile.height) return;
      poison = hn::MulAdd(first_lanes(row.front() + row.back(), tile.channels - c, 0), hn::Zero(d),
                          poison);
      GRAFT_UNROLL for (Vec& sum : row) sum += bias_of(finish, c);
      const int64_t offset = ((tile.y + y) * tile.width + tile.x) * tile.channels + c;
      GRAFT_UNROLL for (size_t x = Points - 2; x < 2 * (Points - 2); ++x) {
        __builtin_prefetch(image + offset + x * tile.channels, 1, 2);
        if (finish.residual) __builtin_prefetch(finish.residual + offset + x * tile.channels, 0, 2);
      }
      finish_pixels(row, finish, image, offset, tile.channels, tile.width - tile.x,
                    tile.channels - c);
    };
    transform_square<Points, Points - 2>(
        read, [](const Line<Points>& line) GRAFT_INLINE_LAMBDA { return gather_output(line); },
        write);
  }
  return hn::AllFalse(d, hn::IsNaN(poison));
}

template <size_t Points>
void transform_weights(const float* taps, int64_t tap_stride, int64_t length, float* points,
                       int64_t point_stride) {
  for (int64_t i = 0; i < length; i += lanes) {
    transform_square<3, Points>(
        [&](int64_t y, int64_t x)
            GRAFT_INLINE_LAMBDA { return load(taps + (y * 3 + x) * tap_stride + i, length - i); },
        [](const Line<3>& line) GRAFT_INLINE_LAMBDA { return spread_weights<Points>(line); },
        [&](int64_t y, const Line<Points>& row)
            GRAFT_INLINE_LAMBDA { store_points(row, y, points + i, point_stride, length - i); });
  }
}

template <size_t Rows, size_t Columns>
using Factors = std::array<std::array<float, Columns>, Rows>;

template <size_t Rows, size_t Columns, class Factor>
constexpr Factors<Rows, Columns> tabulate(const Factor& factor) {
  Factors<Rows, Columns> table{};
  for (size_t i = 0; i < Rows * Columns; ++i)
    table[i / Columns][i % Columns] = static_cast<float>(factor(i / Columns, i % Columns));
  return table;
}

// The table is constant, so its zeros cost nothing. Gives whether all the results are finite.
template <size_t Rows, size_t Columns>
HWY_INLINE bool mix_groups(const Factors<Rows, Columns>& table, const WinogradLine line,
                           const float* from, int64_t from_step, int64_t from_group, float* to,
                           int64_t to_step, int64_t to_group) {
  Vec poison = hn::Zero(d);
  for (int64_t group = 0; group < line.groups; ++group, from += from_group, to += to_group) {
    for_vectors(line.width, [&](int64_t i, int64_t count) GRAFT_INLINE_LAMBDA {
      Line<Columns> items;
      GRAFT_UNROLL for (size_t c = 0; c < Columns; ++c) items[c] =
          load(from + c * from_step + i, count);
      GRAFT_UNROLL for (size_t r = 0; r < Rows; ++r) {
        Vec sum = splat(-0.0F);
        GRAFT_UNROLL for (size_t c = 0; c < Columns; ++c) if (table[r][c] != 0) sum =
            table[r][c] == 1 ? sum + items[c] : plus(sum, table[r][c], items[c]);
        if (r == 0 || r + 1 == Rows) poison = hn::MulAdd(sum, hn::Zero(d), poison);
        store(sum, to + r * to_step + i, count);
      }
    });
  }
  return hn::AllFalse(d, hn::IsNaN(poison));
}

template <size_t Points>
void spread(const WinogradLine& line, const float* input, float* points) {
  static constexpr auto table = tabulate<Points, Points>(
      [](int64_t point, int64_t place) { return toom_cook::input_row(Points, point)[place]; });
  mix_groups(table, line, input, line.width, toom_cook::tile * line.width, points,
             line.point_stride, line.width);
}

template <size_t Points>
bool gather(const WinogradLine& line, const float* points, float* output) {
  static constexpr auto table = tabulate<toom_cook::tile, Points>(
      [](int64_t place, int64_t point) { return toom_cook::output_factor(Points, place, point); });
  return mix_groups(table, line, points, line.point_stride, line.width, output, line.width,
                    toom_cook::tile * line.width);
}

}  // namespace

void spread_line(const WinogradLine& line, const float* input, float* points) {
  std::array{spread<6>, spread<7>, spread<8>}[line.points - 6](line, input, points);
}

bool gather_line(const WinogradLine& line, const float* points, float* output) {
  return std::array{gather<6>, gather<7>, gather<8>}[line.points - 6](line, points, output);
}

void winograd_input(const WinogradTile& tile, const float* image, float* points) {
  const bool at_edge = tile.y < 0 || tile.x < 0 || tile.y + tile.tile + 2 > tile.height ||
                       tile.x + tile.tile + 2 > tile.width || tile.channels % lanes != 0;
  if (tile.tile == 2) return transform_input<4, true>(tile, image, points);
  (at_edge ? transform_input<6, true> : transform_input<6, false>)(tile, image, points);
}

bool winograd_output(const WinogradTile& tile, const float* points, float* image,
                     const Finish& finish) {
  return (tile.tile == 2 ? transform_output<4> : transform_output<6>)(tile, points, image, finish);
}

void winograd_weights(int64_t tile, const float* taps, int64_t tap_stride, int64_t count,
                      float* points, int64_t point_stride) {
  (tile == 2 ? transform_weights<4> : transform_weights<6>)(taps, tap_stride, count, points,
                                                            point_stride);
}

}  // namespace graft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::simd {

HWY_EXPORT(winograd_input);
HWY_EXPORT(winograd_output);
HWY_EXPORT(winograd_weights);
HWY_EXPORT(spread_line);
HWY_EXPORT(gather_line);

void spread_line(const WinogradLine& line, const float* input, float* points) {
  HWY_DYNAMIC_DISPATCH(spread_line)(line, input, points);
}
bool gather_line(const WinogradLine& line, const float* points, float* output) {
  return HWY_DYNAMIC_DISPATCH(gather_line)(line, points, output);
}
void winograd_input(const WinogradTile& tile, const float* image, float* points) {
  HWY_DYNAMIC_DISPATCH(winograd_input)(tile, image, points);
}
bool winograd_output(const WinogradTile& tile, const float* points, float* image,
                     const Finish& finish) {
  return HWY_DYNAMIC_DISPATCH(winograd_output)(tile, points, image, finish);
}
void winograd_weights(int64_t tile, const float* taps, int64_t tap_stride, int64_t count,
                      float* points, int64_t point_stride) {
  HWY_DYNAMIC_DISPATCH(winograd_weights)(tile, taps, tap_stride, count, points, point_stride);
}

}  // namespace graft::simd
#endif
