#include "support/testing.h"

namespace graft::testing {
namespace {

TEST(Prune, ErasesUnusedChains) {
  expect_rewrite("prune", R"(
    graph(%x: f32[n,3]) {
      %a = Neg(%x)
      %b = Abs(%a)
      %y = Relu(%x)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %y = Relu(%x)
      return %y
    })");
}

TEST(Prune, KeepsWhatAnotherNodeAwaits) {
  expect_no_rewrite("prune", R"(
    graph(%x: f32[n,3]) {
      %a = Neg(%x)
      %y = Relu(%x) after(%a)
      return %y
    })");
}

TEST(Prune, DropsAnIfsUnusedOutputAndThenItsOperand) {
  expect_rewrite("prune", R"(
    graph(%c: bool[], %x: f32[n,3]) {
      %n = Neg(%x)
      %unused, %y = If(%c, %n, %x) graph(%a, %b) { %t = Abs(%a) return %t, %b }
      graph(%a, %b) { %e = Relu(%b) return %a, %e }
      return %y
    })",
                 R"(
    graph(%c: bool[], %x: f32[n,3]) {
      %y = If(%c, %x) graph(%b) { return %b } graph(%b) { %e = Relu(%b) return %e }
      return %y
    })");
}

TEST(Prune, DropsOnlyTheUnreadInvariantsOfALoop) {
  expect_rewrite("prune", R"(
    graph(%x: f32[n,3]) {
      %trips = const i64[] [2]
      %y = Loop(%trips, _, %x, %x, %x) {num_carried = 1}
      graph(%i, %c, %carried, %unread, %b) { %t = Neg(%b) return %c, %t }
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %trips = const i64[] [2]
      %y = Loop(%trips, _, %x, %x) {num_carried = 1}
      graph(%i, %c, %carried, %b) { %t = Neg(%b) return %c, %t }
      return %y
    })");
}

TEST(Cse, MergesCommutedInputsAndEqualConstants) {
  expect_rewrite("cse", R"(
    graph(%x: f32[n,3]) {
      %k = const f32[] [2]
      %l = const f32[] [2]
      %a = Add(%x, %k)
      %b = Add(%l, %x)
      %c = Neg(%a)
      %d = Neg(%b)
      %y = Mul(%c, %d)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %k = const f32[] [2]
      %a = Add(%x, %k)
      %c = Neg(%a)
      %y = Mul(%c, %c)
      return %y
    })");
}

TEST(Cse, TellsApartOrdersAttributesAndConstants) {
  expect_no_rewrite("cse", R"(
    graph(%x: f32[n,3]) {
      %k = const f32[] [2]
      %l = const f32[] [3]
      %a = Sub(%x, %k)
      %b = Sub(%k, %x)
      %c = Sub(%x, %l)
      %d = Softmax(%x) {axis = 0}
      %e = Softmax(%x) {axis = 1}
      return %a, %b, %c, %d, %e
    })");
}

TEST(Cse, TellsApartPlacementsAndExecutors) {
  expect_no_rewrite("cse", R"(
    graph(%x: f32[n,3]) {
      %a = Neg(%x)
      %b: {NC} = Neg(%x)
      %c = Neg(%x) on "generic"
      return %a, %b, %c
    })");
}

TEST(ConstantFold, EvaluatesChains) {
  expect_rewrite("constant-fold", R"(
    graph(%x: f32[n,3]) {
      %k = const f32[] [2]
      %a = Mul(%k, %k)
      %b = Neg(%a)
      %y = Add(%x, %b)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %b = const f32[] [-4]
      %y = Add(%x, %b)
      return %y
    })");
}

TEST(ConstantFold, TakesWhatShapesTell) {
  expect_rewrite("constant-fold", R"(
    graph(%x: f32[n,3]) {
      %one = const i64[1] [1]
      %s = Shape(%x)
      %y = Gather(%s, %one)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %y = const i64[1] [3]
      return %y
    })");
}

TEST(ConstantFold, LeavesUnknownDimensions) {
  expect_no_rewrite("constant-fold", R"(
    graph(%x: f32[n,3]) {
      %y = Shape(%x)
      return %y
    })");
}

TEST(ConstantFold, LeavesWhatWouldGrowTooMuch) {
  expect_no_rewrite(R"({"pass": "constant-fold", "options": {"max_growth": 64}})", R"(
    graph() {
      %k = const f32[] [2]
      %s = const i64[2] [8, 8]
      %y = Expand(%k, %s)
      return %y
    })");
}

TEST(ConstantFold, LeavesWhatFailsToRun) {
  expect_no_rewrite("constant-fold", R"(
    graph() {
      %k = const f32[2] [1, 2]
      %outside = const i64[1] [5]
      %y = Gather(%k, %outside)
      return %y
    })");
}

TEST(ConstantFold, LeavesTheShapeOfWhatMayBeDead) {
  expect_no_rewrite("constant-fold", R"(
    graph(%x: f32[3], %p: bool[]) {
      %f, %t = Switch(%x, %p)
      %a = Shape(%f)
      %b = ArgMax(%t)
      %y = Merge(%a, %b)
      return %y
    })");
}

TEST(ConstantFold, CarriesConstantsIntoBranches) {
  expect_rewrite(R"("constant-fold", "prune")", R"(
    graph(%c: bool[]) {
      %k = const f32[] [2]
      %y = If(%c, %k) graph(%a) { %t = Neg(%a) return %t } graph(%a) { return %a }
      return %y
    })",
                 R"(
    graph(%c: bool[]) {
      %y = If(%c) graph() { %t = const f32[] [-2] return %t }
      graph() { %e = const f32[] [2] return %e }
      return %y
    })");
}

TEST(InlineBranches, TakesTheThenBranch) {
  expect_rewrite("inline-branches", R"(
    graph(%x: f32[n,3]) {
      %c = const bool[] [1]
      %y = If(%c, %x) graph(%a) { %t = Neg(%a) return %t } graph(%a) { %e = Abs(%a) return %e }
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %y = Neg(%x)
      return %y
    })");
}

TEST(InlineBranches, TakesTheElseBranch) {
  expect_rewrite("inline-branches", R"(
    graph(%x: f32[n,3]) {
      %c = const bool[] [0]
      %y = If(%c, %x) graph(%a) { %t = Neg(%a) return %t } graph(%a) { %e = Abs(%a) return %e }
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %y = Abs(%x)
      return %y
    })");
}

TEST(InlineBranches, LeavesAnUnknownCondition) {
  expect_no_rewrite("inline-branches", R"(
    graph(%c: bool[], %x: f32[n,3]) {
      %y = If(%c, %x) graph(%a) { %t = Neg(%a) return %t } graph(%a) { %e = Abs(%a) return %e }
      return %y
    })");
}

TEST(FoldShapes, CopiesAxes) {
  expect_rewrite("fold-shapes", R"(
    graph(%x: f32[b,s,6]) {
      %heads = const i64[2] [2, 3]
      %s = Shape(%x) {end = 2}
      %t = Concat(%s, %heads) {axis = 0}
      %y = Reshape(%x, %t)
      return %y
    })",
                 R"(
    graph(%x: f32[b,s,6]) {
      %t = const i64[4] [0, 0, 2, 3]
      %y = Reshape(%x, %t)
      return %y
    })");
}

TEST(FoldShapes, InfersOneAxis) {
  expect_rewrite("fold-shapes", R"(
    graph(%x: f32[b,s,6]) {
      %six = const i64[1] [6]
      %b = Shape(%x) {end = 1}
      %s = Shape(%x) {start = 1, end = 2}
      %rows = Mul(%b, %s)
      %t = Concat(%rows, %six) {axis = 0}
      %y = Reshape(%x, %t)
      return %y
    })",
                 R"(
    graph(%x: f32[b,s,6]) {
      %t = const i64[2] [-1, 6]
      %y = Reshape(%x, %t)
      return %y
    })");
}

TEST(FoldShapes, InfersBesideACopiedAxisThatIsEmpty) {
  expect_rewrite("fold-shapes", R"(
    graph(%x: f32[n,a,3]) {
      %three = const i64[1] [3]
      %n = Shape(%x) {end = 1}
      %a = Shape(%x) {start = 1, end = 2}
      %row = Mul(%a, %three)
      %t = Concat(%n, %row) {axis = 0}
      %y = Reshape(%x, %t) {allowzero = 1}
      return %y
    })",
                 R"(
    graph(%x: f32[n,a,3]) {
      %t = const i64[2] [0, -1]
      %y = Reshape(%x, %t)
      return %y
    })",
                 {{"x", {0, 2, 3}}});
}

TEST(FoldShapes, SeesThroughATableCutToTheInputsLength) {
  expect_rewrite("fold-shapes", R"(
    graph(%x: f32[n]) {
      %table = const f32[16] random
      %zero = const i64[1] [0]
      %n = Shape(%x) {end = 1}
      %positions = Slice(%table, %zero, %n)
      %a = Add(%x, %positions)
      %one = const i64[1] [1]
      %t = Concat(%n, %one) {axis = 0}
      %y = Reshape(%a, %t)
      return %y
    })",
                 R"(
    graph(%x: f32[n]) {
      %table = const f32[16] random
      %zero = const i64[1] [0]
      %n = Shape(%x) {end = 1}
      %positions = Slice(%table, %zero, %n)
      %a = Add(%x, %positions)
      %t = const i64[2] [0, 1]
      %y = Reshape(%a, %t)
      return %y
    })");
}

TEST(FoldShapes, CannotInferTwoAxes) {
  expect_no_rewrite("fold-shapes", R"(
    graph(%x: f32[a,b], %z: f32[b,a]) {
      %t = Shape(%z)
      %y = Reshape(%x, %t)
      return %y
    })");
}

TEST(FoldShapes, DoesNotEquateUnnamedDimensions) {
  expect_no_rewrite("fold-shapes", R"(
    graph(%x: f32[?,?], %z: f32[?,?]) {
      %t = Shape(%z)
      %y = Reshape(%x, %t)
      return %y
    })");
}

TEST(FoldShapes, DoesNotInferBesideAnAxisThatMayBeEmpty) {
  expect_no_rewrite("fold-shapes", R"(
    graph(%x: f32[n,a], %z: f32[n,b]) {
      %t = Shape(%z)
      %y = Reshape(%x, %t) {allowzero = 1}
      return %y
    })");
}

TEST(FoldShapes, KeepsALiteralZero) {
  expect_no_rewrite("fold-shapes", R"(
    graph(%x: f32[n,0,3], %z: f32[n,3,0]) {
      %t = Shape(%z)
      %y = Reshape(%x, %t) {allowzero = 1}
      return %y
    })");
}

TEST(FoldShapes, ReadsAShapeFromTheArguments) {
  expect_rewrite("fold-shapes", R"(
    graph(%x: f32[n,3]) {
      %t = Transpose(%x)
      %y = Shape(%t)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %three = const i64[1] [3]
      %n = Shape(%x) {start = 0, end = 1}
      %y = Concat(%three, %n) {axis = 0}
      return %y
    })");
}

TEST(FoldShapes, ReadsThePartOfAShapeThatTheArgumentsHave) {
  expect_rewrite("fold-shapes", R"(
    graph(%x: f32[n,m]) {
      %zero = const i64[] [0]
      %wide = Concat(%x, %x) {axis = 1}
      %s = Shape(%wide)
      %y = Gather(%s, %zero)
      return %y
    })",
                 R"(
    graph(%x: f32[n,m]) {
      %n = Shape(%x) {start = 0, end = 1}
      %y = Squeeze(%n)
      return %y
    })");
}

TEST(FoldShapes, LeavesAShapeThatFollowsFromData) {
  expect_no_rewrite("fold-shapes", R"(
    graph(%x: f32[n,3]) {
      %t = NonZero(%x)
      %y = Shape(%t)
      return %y
    })");
}

}  // namespace
}  // namespace graft::testing
