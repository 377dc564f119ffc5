#include "support/testing.h"

namespace graft::testing {
namespace {

TEST(Simplify, RemovesNodesThatDoNothing) {
  expect_rewrite("simplify", R"(
    graph(%x: f32[n,3]) {
      %same = const i64[2] [0, 3]
      %ones = const i64[2] [1, 1]
      %zeros = const i64[4] [0, 0, 0, 0]
      %start = const i64[1] [0]
      %end = const i64[1] [3]
      %axis = const i64[1] [1]
      %a = Identity(%x)
      %b, %mask = Dropout(%a)
      %c = Cast(%b) {to = 1}
      %d = Reshape(%c, %same)
      %e = Expand(%d, %ones)
      %f = Pad(%e, %zeros)
      %g = Slice(%f, %start, %end, %axis)
      %h = Transpose(%g) {perm = [0,1]}
      %i = Concat(%h) {axis = 0}
      %j = Flatten(%i)
      %y = Neg(%j)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %y = Neg(%x)
      return %y
    })");
}

TEST(Simplify, RemovesASliceOfAWholeAxisOfAnySize) {
  expect_rewrite("simplify", R"(
    graph(%x: f32[n,3]) {
      %start = const i64[1] [0]
      %end = const i64[1] [9223372036854775807]
      %s = Slice(%x, %start, %end)
      %y = Neg(%s)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %y = Neg(%x)
      return %y
    })");
}

TEST(Simplify, KeepsADropoutWhoseMaskIsUsed) {
  expect_no_rewrite("simplify", R"(
    graph(%x: f32[n,3]) {
      %y, %mask = Dropout(%x)
      return %y, %mask
    })");
}

TEST(Simplify, KeepsATruncatingCast) {
  expect_no_rewrite("simplify", R"(
    graph(%x: f32[n,3]) {
      %i = Cast(%x) {to = 6}
      %y = Cast(%i) {to = 1}
      return %y
    })");
}

TEST(Simplify, KeepsASliceThatReverses) {
  expect_no_rewrite("simplify", R"(
    graph(%x: f32[n,3]) {
      %start = const i64[1] [-1]
      %end = const i64[1] [-4]
      %axis = const i64[1] [1]
      %step = const i64[1] [-1]
      %y = Slice(%x, %start, %end, %axis, %step)
      return %y
    })");
}

TEST(Simplify, KeepsAPadThatShifts) {
  expect_no_rewrite("simplify", R"(
    graph(%x: f32[n,3]) {
      %pads = const i64[4] [0, 1, 0, -1]
      %y = Pad(%x, %pads)
      return %y
    })");
}

TEST(Simplify, RemovesNeutralArithmetic) {
  expect_rewrite("simplify", R"(
    graph(%x: f32[n,3]) {
      %one = const f32[] [1]
      %zero = const f32[] [0]
      %a = Mul(%one, %x)
      %b = Div(%a, %one)
      %c = Add(%b, %zero)
      %d = Sub(%c, %zero)
      %y = Neg(%d)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %y = Neg(%x)
      return %y
    })");
}

TEST(Simplify, KeepsArithmeticThatWidensOrDoesNotCommute) {
  expect_no_rewrite("simplify", R"(
    graph(%x: f32[n,3]) {
      %one = const f32[] [1]
      %zero = const f32[] [0]
      %deep = const f32[1,1,1] [1]
      %a = Mul(%x, %deep)
      %b = Div(%one, %x)
      %c = Sub(%zero, %x)
      return %a, %b, %c
    })");
}

TEST(Simplify, SpellsCastLikeAndSquaresPlainly) {
  expect_rewrite("simplify", R"(
    graph(%x: f32[n,3], %like: f64[1]) {
      %two = const f32[] [2]
      %a = Pow(%x, %two)
      %y = CastLike(%a, %like)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3], %like: f64[1]) {
      %a = Mul(%x, %x)
      %y = Cast(%a) {to = 11}
      return %y
    })");
}

TEST(Simplify, MergesTransposesAcrossAnElementwiseOp) {
  const std::string start = R"(graph(%x: f32[a,b,c]) {
    %t = Transpose(%x) {perm = [1,2,0]}  %u = Elu(%t) {alpha = 0.5})";
  expect_rewrite("simplify", start + "%y = Transpose(%u) {perm = [2,0,1]}  return %y }",
                 "graph(%x: f32[a,b,c]) { %y = Elu(%x) {alpha = 0.5}  return %y }");
  expect_rewrite("simplify", start + "%y = Transpose(%u) {perm = [0,2,1]}  return %y }", R"(
    graph(%x: f32[a,b,c]) {
      %u = Elu(%x) {alpha = 0.5}  %y = Transpose(%u) {perm = [1,0,2]}  return %y
    })");
  expect_no_rewrite("simplify", start + "%y = Transpose(%u) {perm = [2,0,1]}  return %y, %u }");
}

TEST(Simplify, ComposesTransposes) {
  expect_rewrite("simplify", R"(
    graph(%x: f32[a,b,c]) {
      %t = Transpose(%x) {perm = [1,0,2]}
      %y = Transpose(%t) {perm = [0,2,1]}
      return %y
    })",
                 R"(
    graph(%x: f32[a,b,c]) {
      %y = Transpose(%x) {perm = [1,2,0]}
      return %y
    })");
}

TEST(Simplify, MergesReshapes) {
  expect_rewrite("simplify", R"(
    graph(%x: f32[n,12]) {
      %a = const i64[3] [0, 2, 6]
      %b = const i64[3] [0, 3, 4]
      %t = Reshape(%x, %a)
      %y = Reshape(%t, %b)
      return %y
    })",
                 R"(
    graph(%x: f32[n,12]) {
      %b = const i64[3] [0, 3, 4]
      %y = Reshape(%x, %b)
      return %y
    })");
}

TEST(Simplify, KeepsTheReshapeThatAZeroCopiesFrom) {
  expect_no_rewrite("simplify", R"(
    graph(%x: f32[2,12]) {
      %a = const i64[2] [4, 6]
      %b = const i64[3] [0, 2, 3]
      %t = Reshape(%x, %a)
      %y = Reshape(%t, %b)
      return %y
    })");
}

TEST(Simplify, TransposesABatchWithoutMergingItsAxes) {
  expect_rewrite("simplify", R"(
    graph(%x: f32[2,3,4,5]) {
      %a = const i64[3] [6, 4, 5]
      %b = const i64[4] [2, 3, 5, 4]
      %m = Reshape(%x, %a)
      %t = Transpose(%m) {perm = [0,2,1]}
      %y = Reshape(%t, %b)
      return %y
    })",
                 R"(
    graph(%x: f32[2,3,4,5]) {
      %y = Transpose(%x) {perm = [0,1,3,2]}
      return %y
    })");
}

TEST(Simplify, KeepsATransposeOfOtherMatrices) {
  expect_no_rewrite("simplify", R"(
    graph(%x: f32[2,3,4,5]) {
      %a = const i64[3] [6, 5, 4]
      %b = const i64[4] [2, 3, 5, 4]
      %m = Reshape(%x, %a)
      %t = Transpose(%m) {perm = [0,2,1]}
      %y = Reshape(%t, %b)
      return %y
    })");
}

TEST(Simplify, MovesZeroPaddingIntoConv) {
  expect_rewrite("simplify", R"(
    graph(%x: f32[1,2,5,5]) {
      %w = const f32[3,2,3,3] random
      %pads = const i64[8] [0, 0, 1, 2, 0, 0, 3, 0]
      %p = Pad(%x, %pads)
      %y = Conv(%p, %w) {pads = [1,0,0,1]}
      return %y
    })",
                 R"(
    graph(%x: f32[1,2,5,5]) {
      %w = const f32[3,2,3,3] random
      %y = Conv(%x, %w) {pads = [2,2,3,1]}
      return %y
    })");
}

TEST(Simplify, KeepsOtherPadding) {
  expect_no_rewrite("simplify", R"(
    graph(%x: f32[1,2,5,5]) {
      %w = const f32[3,2,3,3] random
      %pads = const i64[8] [0, 0, 1, 2, 0, 0, 3, 0]
      %one = const f32[] [1]
      %batch = const i64[8] [1, 0, 0, 0, 0, 0, 0, 0]
      %ones = Pad(%x, %pads, %one)
      %a = Conv(%ones, %w)
      %edges = Pad(%x, %pads) {mode = "edge"}
      %b = Conv(%edges, %w)
      %longer = Pad(%x, %batch)
      %c = Conv(%longer, %w)
      %zeros = Pad(%x, %pads)
      %d = MaxPool(%zeros) {kernel_shape = [2,2]}
      return %a, %b, %c, %d
    })");
}

TEST(Simplify, PoolsASpatialMean) {
  expect_rewrite("simplify", R"(
    graph(%x: f32[1,2,5,5]) {
      %axes = const i64[2] [-1, -2]
      %y = ReduceMean(%x, %axes)
      return %y
    })",
                 R"(
    graph(%x: f32[1,2,5,5]) {
      %y = GlobalAveragePool(%x)
      return %y
    })");
}

TEST(Simplify, KeepsOtherMeans) {
  expect_no_rewrite("simplify", R"(
    graph(%x: f32[1,2,5,5]) {
      %spatial = const i64[2] [2, 3]
      %others = const i64[2] [1, 3]
      %a = ReduceMean(%x, %spatial) {keepdims = 0}
      %b = ReduceMean(%x, %others)
      return %a, %b
    })");
}

std::string padded_channels_last_conv(const std::string& pads) {
  return cat(R"(
    graph(%x: f32[n,4,4,2], %w: f32[3,3,?,2]) {
      %pads = const i64[8] )",
             pads, R"(
      %p = Pad(%x, %pads)
      %y = Conv(%p, %w) {auto_pad = "VALID", data_format = "NHWC", filter_format = "HWCN"}
      return %y
    })");
}

TEST(Simplify, TakesAPadIntoAChannelsLastConv) {
  expect_rewrite("simplify", padded_channels_last_conv("[0,1,2,0, 0,3,4,0]"), R"(
    graph(%x: f32[n,4,4,2], %w: f32[3,3,?,2]) {
      %y = Conv(%x, %w) {pads = [1,2,3,4], data_format = "NHWC", filter_format = "HWCN"}
      return %y
    })",
                 {{"w", {3, 3, 2, 2}}});
  expect_no_rewrite("simplify", padded_channels_last_conv("[0,0,1,1, 0,0,1,1]"));
}

TEST(Simplify, DoesNotTakeWidthAndChannelsForAPlane) {
  expect_no_rewrite("simplify", R"(
    graph(%x: f32[n,4,4,2]) {
      %axes = const i64[2] [2, 3]
      %p = MaxPool(%x) {data_format = "NHWC", kernel_shape = [2,2]}
      %y = ReduceMean(%p, %axes)
      return %y
    })");
}

std::string lookup_then(const std::string& rest, const std::string& table = "[10,4]") {
  return cat("graph(%i: i64[2]) { %table = const f32", table,
             " random  %w = const f32[4,4] random\n", rest, "\n return %y }");
}

TEST(FoldLookups, MultipliesTheTable) {
  expect_rewrite("fold-lookups", lookup_then("%r = Gather(%table, %i)  %y = MatMul(%r, %w)"),
                 lookup_then("%t = MatMul(%table, %w)  %y = Gather(%t, %i)"));
  const std::string bias = "%b = const f32[1,4] random ";
  expect_rewrite("fold-lookups",
                 lookup_then(bias + "%r = Gather(%table, %i)  %y = Gemm(%r, %w, %b) {transB = 1}"),
                 lookup_then(bias + "%t = Gemm(%table, %w, %b) {transB = 1}  %y = Gather(%t, %i)"));
}

TEST(FoldLookups, LeavesWhatIsNotRowByRow) {
  expect_no_rewrite(
      "fold-lookups",
      lookup_then("%b = const f32[2,4] random  %r = Gather(%table, %i)  %y = Gemm(%r, %w, %b)"));
  expect_no_rewrite(
      "fold-lookups",
      lookup_then(
          "%v = const f32[2,4] random  %r = Gather(%table, %i)  %y = Gemm(%r, %v) {transA = 1}"));
  expect_no_rewrite(
      "fold-lookups",
      lookup_then(
          "%v = const f32[2,4] random  %r = Gather(%table, %i) {axis = 1}  %y = MatMul(%r, %v)",
          "[3,10]"));
  expect_no_rewrite("fold-lookups",
                    lookup_then("%r = Gather(%table, %i)  %p = MatMul(%r, %w)  %y = Add(%p, %r)"));
}

}  // namespace
}  // namespace graft::testing
