#include "support/testing.h"

namespace graft::testing {
namespace {

constexpr const char* passes = R"("find-integer-products", "constant-fold")";

// `%a` is the dequantised input, and `rest` defines %y.
std::string graph_with(const std::string& input, const std::string& rest) {
  return cat("graph(", input, R"() {
    %xs = const f32[] [0.5]  %xz = const u8[] [3]  %ws = const f32[2] [0.25, 2]
    %a = DequantizeLinear(%x, %xs, %xz) )",
             rest, " return %y }");
}

// Also checks the results.
bool multiplies_integers(const std::string& graph) {
  expect_matches_reference(graph);
  const Inspection inspection = inspect_text(graph, pipeline_with(passes));
  return std::ranges::any_of(inspection.nodes,
                             [](const NodeReport& node) { return node.op.ends_with("Integer"); });
}

bool finds_in_matrix(const std::string& rest) {
  return multiplies_integers(
      graph_with("%x: u8[2,2]", "%w = const i8[2,2] [1,-128,127,4] " + rest));
}

TEST(FindIntegerProducts, TakesTheScalesOutOfAConvolution) {
  expect_rewrite(passes, graph_with("%x: u8[n,1,4]", R"(
    %w = const i8[2,1,2] [1,-2,3,4]  %wz = const i8[2] [0,5]  %b = const f32[2] [1,-1]
    %v = DequantizeLinear(%w, %ws, %wz) {axis = 0}
    %y = Conv(%a, %v, %b) {pads = [1,0]})"),
                 R"(
    graph(%x: u8[n,1,4]) {
      %w = const i8[2,1,2] [1,-2,3,4]  %xz = const u8[] [3]  %wz = const i8[2] [0,5]
      %scale = const f32[2,1] [0.125, 1]  %b = const f32[2,1] [1,-1]
      %s = ConvInteger(%x, %w, %xz, %wz) {pads = [1,0]}
      %f = Cast(%s) {to = 1}  %m = Mul(%f, %scale)  %y = Add(%m, %b)
      return %y
    })");
}

TEST(FindIntegerProducts, FindsEachSpellingOfAMatrixProduct) {
  EXPECT_TRUE(finds_in_matrix("%v = DequantizeLinear(%w, %ws) %y = MatMul(%a, %v)"));
  EXPECT_TRUE(finds_in_matrix(
      "%v = DequantizeLinear(%w, %ws) {axis = 0} %t = Transpose(%v) %y = MatMul(%a, %t)"));
  EXPECT_TRUE(
      finds_in_matrix("%v = DequantizeLinear(%w, %ws) {axis = -2} "
                      "%y = Gemm(%a, %v, %ws) {transB = 1, alpha = 3.0, beta = -2.0}"));
  EXPECT_TRUE(
      finds_in_matrix("%r = const f32[2,2] [1,-3,4,9] %q = QuantizeLinear(%r, %ws) "
                      "%v = DequantizeLinear(%q, %ws) %y = MatMul(%a, %v)"));
}

TEST(FindIntegerProducts, LeavesScalesThatVaryWithinASum) {
  EXPECT_FALSE(finds_in_matrix("%v = DequantizeLinear(%w, %ws) {axis = 0} %y = MatMul(%a, %v)"));
  EXPECT_FALSE(
      finds_in_matrix("%v = DequantizeLinear(%w, %ws) %t = Transpose(%v) %y = MatMul(%a, %t)"));
  EXPECT_FALSE(finds_in_matrix("%v = DequantizeLinear(%w, %ws) %y = Gemm(%a, %v) {transB = 1}"));
  EXPECT_FALSE(
      finds_in_matrix("%s = const f32[2,2] [1,2,3,4] "
                      "%v = DequantizeLinear(%w, %s) {block_size = 1} %y = MatMul(%a, %v)"));
  EXPECT_FALSE(finds_in_matrix(
      "%b = DequantizeLinear(%x, %ws) %v = DequantizeLinear(%w, %xs) %y = MatMul(%b, %v)"));
  EXPECT_FALSE(multiplies_integers(graph_with(
      "%x: u8[1,2,4]",
      "%w = const i8[2,2,1] [1,2,3,4] %v = DequantizeLinear(%w, %ws) %y = Conv(%a, %v)")));
}

TEST(FindIntegerProducts, LeavesOtherOperands) {
  EXPECT_FALSE(finds_in_matrix("%y = MatMul(%a, %a)"));
  EXPECT_FALSE(finds_in_matrix("%v = DequantizeLinear(%w, %ws) %y = Gemm(%a, %v) {transA = 1}"));
  EXPECT_FALSE(finds_in_matrix("%r = Relu(%a) %v = DequantizeLinear(%w, %ws) %y = MatMul(%r, %v)"));
  EXPECT_FALSE(finds_in_matrix(
      "%h = const i16[2,2] [300,1,2,3] %v = DequantizeLinear(%h, %ws) %y = MatMul(%a, %v)"));
}

TEST(FindIntegerProducts, LeavesSumsThatCouldOverflow) {
  const auto product = [](int64_t depth) {
    return graph_with(cat("%x: u8[1,", depth, "]"),
                      cat("%w = const i8[", depth, ",1] ", std::vector<int>(depth, 1),
                          " %v = DequantizeLinear(%w, %xs) %y = MatMul(%a, %v)"));
  };
  EXPECT_TRUE(multiplies_integers(product(33025)));
  EXPECT_FALSE(multiplies_integers(product(33026)));
}

TEST(FindIntegerProducts, MakesActivationsUnsigned) {
  const auto round_trip = [](const char* zero_points) {
    return cat("graph(%x: f32[50]) { %s = const f32[] [0.004] ", zero_points,
               " %q = QuantizeLinear(%x, %s, %z) %y = DequantizeLinear(%q, %s, %u) return %y }");
  };
  expect_rewrite(passes, round_trip("%z = const i8[] [-9] %u = const i8[] [127]"),
                 round_trip("%z = const u8[] [119] %u = const u8[] [255]"));
}

TEST(FindIntegerProducts, PoolsBytesAsFloats) {
  const std::string graph = R"(graph(%x: i8[1,2,5,5]) {
    %s = const f32[] [0.5]  %p = MaxPool(%x) {kernel_shape = [2,2], pads = [1,1,0,0]}
    %y = DequantizeLinear(%p, %s) return %y })";
  expect_matches_reference(graph);
  for (const NodeReport& node : inspect_text(graph).nodes)
    EXPECT_TRUE(node.op != "MaxPool" || node.executor == "simd");
}

TEST(FindIntegerProducts, WidensOtherWeightsBeyondTheLimitOfFolding) {
  const std::string graph = R"(graph(%x: f32[3,2]) {
    %w = const i8[2,2] [1,2,3,4]  %s = const f32[] [0.5]
    %v = DequantizeLinear(%w, %s)  %y = MatMul(%x, %v)  return %y })";
  expect_rewrite(
      "find-integer-products", graph,
      "graph(%x: f32[3,2]) { %v = const f32[2,2] [0.5,1,1.5,2] %y = MatMul(%x, %v) return %y }");
}

}  // namespace
}  // namespace graft::testing
