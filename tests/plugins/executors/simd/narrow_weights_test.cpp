#include "plugins/executors/simd/fixture.h"

namespace graft::testing {
namespace {

std::string bytes(const char* name, int64_t rows, int64_t columns) {
  std::vector<int64_t> items(rows * columns);
  for (size_t i = 0; i < items.size(); ++i)
    items[i] = static_cast<int64_t>(i * i * 7919 / 13 % 256);
  return cat(name, " = const u8", Sizes{rows, columns}, " [", join(items), "]\n");
}

// Defines %p, with `zero_points` of "_", "%packed" or "%fractional".
std::string narrow_product(int64_t depth, int64_t columns, int64_t bits, int64_t block,
                           const char* zero_points) {
  const int64_t blocks = (depth + block - 1) / block;
  const Sizes by_block{columns, blocks};
  return cat(bytes("%w", columns, blocks * block * bits / 8),
             bytes("%packed", columns, (blocks * bits + 7) / 8), "%s = const f32", by_block,
             " random %fractional = const f32", by_block, " random %b = const f32[", columns,
             "] random %p = com.microsoft.MatMulNBits(%x, %w, %s, ", zero_points,
             ", _, %b) {K = ", depth, ", N = ", columns, ", bits = ", bits,
             ", block_size = ", block, "}\n");
}

std::vector<InputShapes> rows_of(int64_t depth) {
  return {{{"x", {1, depth}}}, {{"x", {3, depth}}}, {{"x", {0, depth}}}, {{"x", {13, depth}}}};
}

TEST_P(Simd, NarrowWeights) {
  for (const int64_t bits : {2, 4, 8})
    for (const char* zero_points : {"_", "%packed", "%fractional"})
      check("%x: f32[n,70]", narrow_product(70, 67, bits, 16, zero_points) + "%y = Neg(%p)",
            rows_of(70));
  check("%x: f32[n,1100]", narrow_product(1100, 49, 4, 128, "_") + "%y = Relu(%p)", rows_of(1100));
  check("%x: f32[n,32]", narrow_product(32, 1, 4, 32, "%packed") + "%y = Relu(%p)", rows_of(32));
}

TEST_P(Simd, NarrowWeightsKeepTheSignsOfInfinities) {
  check("%x: f32[2,64]", narrow_product(64, 20, 4, 32, "_") + "%y = Neg(%p)", {{}},
        [](std::span<float> x) { x[70] = infinity; });
}

}  // namespace
}  // namespace graft::testing
