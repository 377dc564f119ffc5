#include "support/testing.h"

namespace graft::testing {
namespace {

TEST(FoldAffine, TakesAChainAfterConv) {
  expect_rewrite("fold-affine", R"(
    graph(%x: f32[n,2,3]) {
      %w = const f32[2,2,1] [1, 2, 3, 4]
      %g = const f32[2] [4, 6]
      %t = const f32[2] [1, 2]
      %m = const f32[2] [1, 0]
      %v = const f32[2] [3, 3]
      %k = const f32[] [2]
      %c = Conv(%x, %w)
      %n = BatchNormalization(%c, %g, %t, %m, %v) {epsilon = 1.0}
      %d = Div(%n, %k)
      %y = Sub(%k, %d)
      return %y
    })",
                 R"(
    graph(%x: f32[n,2,3]) {
      %w = const f32[2,2,1] [-1, -2, -4.5, -6]
      %b = const f32[2] [2.5, 1]
      %y = Conv(%x, %w, %b)
      return %y
    })");
}

TEST(FoldAffine, TakesAChainBeforeAGroupedConv) {
  expect_rewrite("fold-affine", R"(
    graph(%x: f32[n,2,3]) {
      %w = const f32[4,1,1] [1, 2, 3, 4]
      %s = const f32[2,1] [2, 3]
      %m = Mul(%s, %x)
      %a = Add(%m, %s)
      %y = Conv(%a, %w) {group = 2}
      return %y
    })",
                 R"(
    graph(%x: f32[n,2,3]) {
      %w = const f32[4,1,1] [2, 4, 9, 12]
      %b = const f32[4] [2, 4, 9, 12]
      %y = Conv(%x, %w, %b) {group = 2}
      return %y
    })");
}

TEST(FoldAffine, LeavesAShiftBeforePadding) {
  expect_no_rewrite("fold-affine", R"(
    graph(%x: f32[n,2,3]) {
      %w = const f32[2,2,1] [1, 2, 3, 4]
      %k = const f32[] [2]
      %a = Add(%x, %k)
      %y = Conv(%a, %w) {pads = [1,0]}
      return %y
    })");
}

TEST(FoldAffine, LeavesAMapThatWidensTheInput) {
  expect_no_rewrite("fold-affine", R"(
    graph(%x: f32[n,1,3]) {
      %w = const f32[2,2,1] [1, 2, 3, 4]
      %s = const f32[2,1] [2, 3]
      %m = Mul(%x, %s)
      %y = Conv(%m, %w)
      return %y
    })");
}

TEST(FoldAffine, LeavesWhatIsNoMapOfChannels) {
  expect_no_rewrite("fold-affine", R"(
    graph(%x: f32[n,2,2]) {
      %w = const f32[2,2,1] [1, 2, 3, 4]
      %zero = const f32[] [0]
      %k = const f32[] [2]
      %along = const f32[2] [2, 3]
      %deep = const f32[1,1,1,1] [2]
      %a = Conv(%x, %w)
      %p = Mul(%a, %along)
      %b = Conv(%x, %w)
      %q = Add(%b, %deep)
      %c = Conv(%x, %w)
      %r = Div(%k, %c)
      %d = Conv(%x, %w)
      %s = Div(%d, %zero)
      return %p, %q, %r, %s
    })");
}

TEST(FoldAffine, LeavesAConvWithAnotherUse) {
  expect_no_rewrite("fold-affine", R"(
    graph(%x: f32[n,2,3]) {
      %w = const f32[2,2,1] [1, 2, 3, 4]
      %k = const f32[] [2]
      %c = Conv(%x, %w)
      %y = Mul(%c, %k)
      return %y, %c
    })");
}

TEST(FoldAffine, FoldsIntoAGroupedConvTranspose) {
  expect_rewrite("fold-affine", R"(
    graph(%x: f32[n,2,3]) {
      %w = const f32[2,2,1] [1, 2, 3, 4]
      %s = const f32[4,1] [2, 3, 4, 5]
      %c = ConvTranspose(%x, %w) {group = 2}
      %m = Mul(%c, %s)
      %y = Add(%m, %s)
      return %y
    })",
                 R"(
    graph(%x: f32[n,2,3]) {
      %w = const f32[2,2,1] [2, 6, 12, 20]
      %b = const f32[4] [2, 3, 4, 5]
      %y = ConvTranspose(%x, %w, %b) {group = 2}
      return %y
    })");
}

TEST(FoldAffine, FoldsIntoGemm) {
  expect_rewrite("fold-affine", R"(
    graph(%x: f32[n,2]) {
      %w = const f32[2,2] [1, 2, 3, 4]
      %s = const f32[2] [2, 3]
      %g = Gemm(%x, %w, %s) {alpha = 3.0, beta = 2.0, transB = 1}
      %y = Mul(%g, %s)
      return %y
    })",
                 R"(
    graph(%x: f32[n,2]) {
      %w = const f32[2,2] [2, 4, 9, 12]
      %b = const f32[2] [8, 18]
      %y = Gemm(%x, %w, %b) {alpha = 3.0, transB = 1}
      return %y
    })");
}

TEST(FoldAffine, FoldsIntoMatMul) {
  expect_rewrite("fold-affine", R"(
    graph(%x: f32[n,2]) {
      %w = const f32[2,2] [1, 2, 3, 4]
      %s = const f32[2] [2, 3]
      %m = MatMul(%x, %w)
      %a = Add(%m, %s)
      %y = Mul(%a, %s)
      return %y
    })",
                 R"(
    graph(%x: f32[n,2]) {
      %w = const f32[2,2] [2, 6, 6, 12]
      %b = const f32[2] [4, 9]
      %m = MatMul(%x, %w)
      %y = Add(%m, %b)
      return %y
    })");
}

TEST(FoldAffine, TakesAScaleFromBeyondReshapes) {
  expect_rewrite("fold-affine", R"(
    graph(%x: f32[n,2]) {
      %w = const f32[2,2] [1, 2, 3, 4]
      %s = const f32[2] [2, 3]
      %heads = const i64[3] [0, 1, 2]
      %k = const f32[] [2]
      %m = MatMul(%x, %w)
      %a = Add(%m, %s)
      %r = Reshape(%a, %heads)
      %t = Transpose(%r)
      %y = Mul(%t, %k)
      return %y
    })",
                 R"(
    graph(%x: f32[n,2]) {
      %heads = const i64[3] [0, 1, 2]
      %w = const f32[2,2] [2, 4, 6, 8]
      %b = const f32[2] [4, 6]
      %m = MatMul(%x, %w)
      %a = Add(%m, %b)
      %r = Reshape(%a, %heads)
      %y = Transpose(%r)
      return %y
    })");
}

TEST(FoldAffine, LeavesAScaleBeyondASharedReshape) {
  expect_no_rewrite("fold-affine", R"(
    graph(%x: f32[n,2]) {
      %w = const f32[2,2] [1, 2, 3, 4]
      %s = const f32[2] [2, 3]
      %heads = const i64[3] [0, 1, 2]
      %k = const f32[] [2]
      %m = MatMul(%x, %w)
      %a = Add(%m, %s)
      %r = Reshape(%a, %heads)
      %t = Transpose(%r)
      %y = Mul(%t, %k)
      return %y, %r
    })");
}

TEST(FoldAffine, LeavesTheBiasOfAMatMul) {
  expect_no_rewrite("fold-affine", R"(
    graph(%x: f32[n,2]) {
      %w = const f32[2,2] [1, 2, 3, 4]
      %s = const f32[2] [2, 3]
      %m = MatMul(%x, %w)
      %y = Add(%m, %s)
      return %y
    })");
}

TEST(FoldAffine, ExpandsALoneBatchNormalization) {
  expect_rewrite("fold-affine", R"(
    graph(%x: f32[n,2,3]) {
      %g = const f32[2] [4, 6]
      %t = const f32[2] [1, 2]
      %m = const f32[2] [1, 0]
      %v = const f32[2] [3, 3]
      %y = BatchNormalization(%x, %g, %t, %m, %v) {epsilon = 1.0}
      return %y
    })",
                 R"(
    graph(%x: f32[n,2,3]) {
      %s = const f32[1,2,1] [2, 3]
      %t = const f32[1,2,1] [-1, 2]
      %m = Mul(%x, %s)
      %y = Add(%m, %t)
      return %y
    })");
}

}  // namespace
}  // namespace graft::testing
