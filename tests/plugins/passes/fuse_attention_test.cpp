#include "support/testing.h"

namespace graft::testing {
namespace {

using Edits = std::vector<std::pair<std::string, std::string>>;

std::string edited(std::string text, const Edits& edits) {
  for (const auto& [from, to] : edits) text.replace(text.find(from), from.size(), to);
  return text;
}

constexpr const char* signature =
    "graph(%q: f32[b,s,6], %k: f32[b,t,6], %v: f32[b,t,4], %mask: f32[b,1,1,t]) {";

std::string attention(const Edits& edits = {}) {
  return edited(cat(signature, R"(
      %split = const i64[4] [0, 0, 2, -1]
      %merge = const i64[3] [0, 0, 4]
      %four = const f32[] [4]
      %zero = const f32[] [0]
      %qr = Reshape(%q, %split)  %qh = Transpose(%qr) {perm = [0,2,1,3]}
      %kr = Reshape(%k, %split)  %kh = Transpose(%kr) {perm = [0,2,3,1]}
      %vr = Reshape(%v, %split)  %vh = Transpose(%vr) {perm = [0,2,1,3]}
      %product = MatMul(%qh, %kh)
      %scaled = Div(%product, %four)
      %scores = Add(%mask, %scaled)
      %p = Softmax(%scores) {axis = 3}
      %blend = MatMul(%p, %vh)
      %tokens = Transpose(%blend) {perm = [0,2,1,3]}
      %y = Reshape(%tokens, %merge)
      return %y
    })"),
                edits);
}

std::string fused(const std::string& call) {
  return cat(signature, "%y = graft.Attention", call, " return %y }");
}

const Edits zeroing_nans{
    {"%blend = MatMul(%p,", "%nan = IsNaN(%p) %w = Where(%nan, %zero, %p) %blend = MatMul(%w,"}};

TEST(FuseAttention, TakesTheScaleAndTheMask) {
  expect_rewrite("fuse-attention", attention(),
                 fused("(%q, %k, %v, %mask) {heads = 2, scale = 0.25}"));
}

TEST(FuseAttention, TakesAScaleOnTheQueriesAndDropsAMaskOfZeros) {
  expect_rewrite(
      "fuse-attention",
      attention({{"%product = MatMul(%qh,", "%qs = Mul(%four, %qh) %product = MatMul(%qs,"},
                 {"Add(%mask,", "Add(%zero,"}}),
      fused("(%q, %k, %v) {heads = 2, scale = 1.0}"));
}

TEST(FuseAttention, TakesTheZeroingOfNans) {
  expect_rewrite("fuse-attention", attention(zeroing_nans),
                 fused("(%q, %k, %v, %mask) {heads = 2, scale = 0.25, zero_nan_rows = 1}"));
}

TEST(FuseAttention, LeavesNearMisses) {
  const std::vector<Edits> misses{{{"axis = 3", "axis = 2"}},
                                  {{"return %y", "return %y, %p"}},
                                  {{"return %y", "return %y, %product"}},
                                  {{"%k: f32[b,", "%k: f32[1,"}},
                                  {{"%mask: f32[b,", "%mask: f32[other,"}},
                                  {{"Div(%product, %four)", "Div(%four, %product)"}},
                                  {{"Div(%product, %four)", "Add(%product, %mask)"},
                                   {"Add(%mask, %scaled)", "Div(%scaled, %four)"}},
                                  {zeroing_nans[0], {"Where(%nan, %zero", "Where(%nan, %four"}}};
  for (const Edits& edits : misses) {
    SCOPED_TRACE(edits.back().second);
    expect_no_rewrite("fuse-attention", attention(edits));
  }
}

// The pipeline makes one Attention of it, which gives the same answer.
void expect_fused(const std::string& graph, const std::string& absent = "Softmax") {
  SCOPED_TRACE(graph);
  const std::string text = inspect_text(graph).text;
  EXPECT_NE(text.find("graft.Attention"), std::string::npos);
  EXPECT_EQ(text.find(absent), std::string::npos);
  expect_matches_reference(graph);
}

TEST(FuseAttention, KeepsWhatIsNoSplitOrMergeOfHeads) {
  expect_fused(attention({{"[3] [0, 0, 4]", "[3] [0, -1, 2]"}}));
  expect_fused(attention({{"return %y", "return %blend"}}));
  expect_fused(
      attention({{"%blend = MatMul(%p, %vh)", "%vs = Mul(%vh, %four) %blend = MatMul(%p, %vs)"}}));
  expect_fused(attention(
      {{"f32[b,s,6]", "f32[b,2,6]"}, {"(%qr) {perm = [0,2,1,3]}", "(%qr) {perm = [0,1,2,3]}"}}));
}

TEST(FuseAttention, ReadsAGroupedCacheWhereItLies) {
  expect_fused(R"(
    graph(%q: f32[1,6,s,4], %k: f32[1,2,5,4], %v: f32[1,6,5,3]) {
      %two = const i64[1] [2]  %repeats = const i64[5] [1, 1, 3, 1, 1]
      %heads = const i64[4] [1, 6, 5, 4]
      %ku = Unsqueeze(%k, %two)  %ke = Expand(%ku, %repeats)  %kh = Reshape(%ke, %heads)
      %kt = Transpose(%kh) {perm = [0,1,3,2]}
      %scores = MatMul(%q, %kt)  %p = Softmax(%scores)  %y = MatMul(%p, %v)
      return %y
    })",
               "Expand");
}

TEST(FuseAttention, SeesThroughKeysTransposedWithMergedHeads) {
  expect_fused(R"(
    graph(%q: f32[1,2,s,4], %k: f32[1,2,t,4], %v: f32[1,2,t,4]) {
      %any = const i64[1] [-1]  %rest = Shape(%k) {start = 2}
      %merged = Concat(%any, %rest) {axis = 0}  %split = const i64[4] [1, 2, 4, -1]
      %km = Reshape(%k, %merged)  %kt = Transpose(%km) {perm = [0,2,1]}  %kh = Reshape(%kt, %split)
      %scores = MatMul(%q, %kh)  %p = Softmax(%scores)  %y = MatMul(%p, %v)
      return %y
    })",
               "Shape(%k");
}

TEST(FuseAttention, TakesMatricesAsOneHead) {
  expect_fused(R"(
    graph(%q: f32[b,s,4], %k: f32[b,4,t], %v: f32[b,t,3], %mask: f32[b,1,t]) {
      %product = MatMul(%q, %k)  %scores = Add(%product, %mask)
      %p = Softmax(%scores)  %y = MatMul(%p, %v)
      return %y
    })");
}

constexpr const char* packed = R"(
    graph(%x: f32[b,s,18]) {
      %split = const i64[5] [0, 0, 3, 3, 2]
      %merge = const i64[3] [0, 0, 6]
      %i0 = const i64[1] [0]  %i1 = const i64[1] [1]  %i2 = const i64[1] [2]  %i3 = const i64[1] [3]
      %r = Reshape(%x, %split)
      %t = Transpose(%r) {perm = [2,0,3,1,4]}
      %qs = Slice(%t, %i0, %i1, %i0)  %q = Squeeze(%qs, %i0)
      %ks = Slice(%t, %i1, %i2, %i0)  %k = Squeeze(%ks, %i0)
      %vs = Slice(%t, %i2, %i3, %i0)  %v = Squeeze(%vs, %i0)
      %kt = Transpose(%k) {perm = [0,1,3,2]}
      %scores = MatMul(%q, %kt)
      %p = Softmax(%scores)
      %blend = MatMul(%p, %v)
      %tokens = Transpose(%blend) {perm = [0,2,1,3]}
      %y = Reshape(%tokens, %merge)
      return %y
    })";

TEST(FuseAttention, SlicesAPackedTensor) {
  expect_rewrite("fuse-attention", packed, R"(
    graph(%x: f32[b,s,18]) {
      %q0 = const i64[1] [0]  %q1 = const i64[1] [6]  %q_axis = const i64[1] [2]
      %q = Slice(%x, %q0, %q1, %q_axis)
      %k0 = const i64[1] [6]  %k1 = const i64[1] [12]  %k_axis = const i64[1] [2]
      %k = Slice(%x, %k0, %k1, %k_axis)
      %v0 = const i64[1] [12]  %v1 = const i64[1] [18]  %v_axis = const i64[1] [2]
      %v = Slice(%x, %v0, %v1, %v_axis)
      %y = graft.Attention(%q, %k, %v) {heads = 3, scale = 1.0}
      return %y
    })");
}

TEST(FuseAttention, DoesNotSliceATensorPackedHeadByHead) {
  expect_fused(edited(packed, {{"[2,0,3,1,4]", "[3,0,2,1,4]"}}));
}

}  // namespace
}  // namespace graft::testing
