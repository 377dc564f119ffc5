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

TEST(FoldAffine, TakesChainsAroundAChannelsLastConv) {
  expect_rewrite("fold-affine", R"(
    graph(%x: f32[n,2,2]) {
      %w = const f32[2,2,2] [1, 2, 3, 4, 5, 6, 7, 8]
      %s = const f32[2] [1, 2]
      %g = const f32[2] [2, 6]
      %v = const f32[2] [3, 3]
      %m = Mul(%x, %s)
      %a = Add(%m, %s)
      %c = Conv(%a, %w) {data_format = "NHWC", filter_format = "HWCN"}
      %b = BiasAdd(%c, %s) {data_format = "NHWC"}
      %y = BatchNormalization(%b, %g, %v, %s, %v) {data_format = "NHWC", epsilon = 1.0}
      return %y
    })",
                 R"(
    graph(%x: f32[n,2,2]) {
      %w = const f32[2,2,2] [1, 6, 6, 24, 5, 18, 14, 48]
      %b = const f32[2] [29, 99]
      %y = Conv(%x, %w, %b) {data_format = "NHWC", filter_format = "HWCN"}
      return %y
    })");
}

TEST(FoldAffine, TakesAScaleAfterAChannelsLastConvTranspose) {
  expect_rewrite("fold-affine", R"(
    graph(%x: f32[n,w,2]) {
      %w = const f32[1,2,2] [1, 2, 3, 4]
      %s = const f32[2] [1, 2]
      %c = ConvTranspose(%x, %w) {data_format = "NHWC", filter_format = "HWCN"}
      %y = Mul(%c, %s)
      return %y
    })",
                 R"(
    graph(%x: f32[n,w,2]) {
      %w = const f32[1,2,2] [1, 2, 6, 8]
      %b = const f32[2] [0, 0]
      %y = ConvTranspose(%x, %w, %b) {data_format = "NHWC", filter_format = "HWCN"}
      return %y
    })");
}

TEST(FoldAffine, KeepsABiasAlongAnotherAxisOutOfTheConv) {
  expect_rewrite("fold-affine", R"(
    graph(%x: f32[n,2,2]) {
      %w = const f32[1,2,2] random
      %b = const f32[2] [1, 2]
      %c = Conv(%x, %w) {data_format = "NHWC", filter_format = "HWCN"}
      %y = BiasAdd(%c, %b) {data_format = "NCHW"}
      return %y
    })",
                 R"(
    graph(%x: f32[n,2,2]) {
      %w = const f32[1,2,2] random
      %b = const f32[2,1] [1, 2]
      %c = Conv(%x, %w) {data_format = "NHWC", filter_format = "HWCN"}
      %y: {NCW} = Add(%c, %b)
      return %y
    })");
}

TEST(FoldAffine, TurnsALeftoverBiasAddIntoALabelledAdd) {
  expect_rewrite("fold-affine", R"(
    graph(%x: f32[n,2,h,w,2], %rows: i32[n,2], %b: f32[2], %i: i32[2]) {
      %last = BiasAdd(%x, %b) {data_format = "NHWC"}
      %first = BiasAdd(%x, %b) {data_format = "NCHW"}
      %flat = BiasAdd(%rows, %i) {data_format = "NHWC"}
      return %last, %first, %flat
    })",
                 R"(
    graph(%x: f32[n,2,h,w,2], %rows: i32[n,2], %b: f32[2], %i: i32[2]) {
      %shape = const i64[4] [-1, 1, 1, 1]
      %column = Reshape(%b, %shape)
      %last: {NDHWC} = Add(%x, %b)
      %first: {NCDHW} = Add(%x, %column)
      %flat = Add(%rows, %i)
      return %last, %first, %flat
    })");
}

TEST(FoldAffine, KeepsScalesThatWouldTakeWeightsOutOfRange) {
  const auto scaled_layer = [](const char* op, const char* shape, const char* number) {
    return cat("graph(%x: f32", shape, ") { %w = const f32", shape, " [", number, "]",
               " %s = const f32[] [", number, "] %p = ", op,
               "(%x, %w) %y = Mul(%p, %s) return %y }");
  };
  for (const char* number : {"1e25", "-1e25", "1e-21", "1e-25"}) {
    for (const char* op : {"MatMul", "Gemm"})
      expect_no_rewrite("fold-affine", scaled_layer(op, "[1,1]", number));
    for (const char* op : {"Conv", "ConvTranspose"})
      expect_no_rewrite("fold-affine", scaled_layer(op, "[1,1,1]", number));
  }
}

TEST(FoldAffine, KeepsAShiftThatWouldOverflowTheBias) {
  expect_no_rewrite("fold-affine", R"(
    graph(%x: f32[n,1,w]) {
      %w = const f32[1,1,1] [1e25]
      %t = const f32[] [1e25]
      %shifted = Add(%x, %t)
      %y = Conv(%shifted, %w)
      return %y
    })");
}

TEST(FoldAffine, LetsADeadChannelUnderflow) {
  expect_rewrite("fold-affine", R"(
    graph(%x: f32[n,1]) {
      %w = const f32[1,2] [3, 1e-25]
      %s = const f32[2] [2, 1e-25]
      %p = MatMul(%x, %w)
      %y = Mul(%p, %s)
      return %y
    })",
                 R"(
    graph(%x: f32[n,1]) {
      %w = const f32[1,2] [6, 0]
      %y = MatMul(%x, %w)
      return %y
    })");
}

}  // namespace
}  // namespace graft::testing
