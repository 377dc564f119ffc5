#include "support/testing.h"

namespace graft::testing {
namespace {

TEST(FuseActivations, HardSwishDividedLast) {
  expect_rewrite("fuse-activations", R"(
    graph(%x: f32[n,3]) {
      %zero = const f32[] [0]
      %three = const f32[] [3]
      %six = const f32[] [6]
      %a = Add(%x, %three)
      %c = Clip(%a, %zero, %six)
      %m = Mul(%x, %c)
      %y = Div(%m, %six)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %y = HardSwish(%x)
      return %y
    })");
}

TEST(FuseActivations, PReluAsAChoice) {
  expect_rewrite("fuse-activations", R"(
    graph(%x: f32[n,3], %slope: f32[3]) {
      %limit = const f32[] [0]
      %above = Greater(%x, %limit)
      %scaled = Mul(%slope, %x)
      %y = Where(%above, %x, %scaled)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3], %slope: f32[3]) {
      %y = PRelu(%x, %slope)
      return %y
    })");
}

TEST(FuseActivations, NoPReluWhereTheSlopeWidensTheResult) {
  expect_no_rewrite("fuse-activations", R"(
    graph(%x: f32[n,3], %slope: f32[2,1,3]) {
      %limit = const f32[] [0]
      %above = Greater(%x, %limit)
      %scaled = Mul(%slope, %x)
      %y = Where(%above, %x, %scaled)
      return %y
    })");
}

TEST(FuseActivations, HardSwishWithTheGateDivided) {
  expect_rewrite("fuse-activations", R"(
    graph(%x: f32[n,3]) {
      %zero = const f32[] [0]
      %three = const f32[] [3]
      %six = const f32[] [6]
      %a = Add(%x, %three)
      %c = Clip(%a, %zero, %six)
      %d = Div(%c, %six)
      %y = Mul(%d, %x)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %y = HardSwish(%x)
      return %y
    })");
}

TEST(FuseActivations, HardSwishWithTheInputDivided) {
  expect_rewrite("fuse-activations", R"(
    graph(%x: f32[n,3]) {
      %zero = const f32[] [0]
      %three = const f32[] [3]
      %six = const f32[] [6]
      %a = Add(%x, %three)
      %c = Clip(%a, %zero, %six)
      %d = Div(%x, %six)
      %y = Mul(%d, %c)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %y = HardSwish(%x)
      return %y
    })");
}

TEST(FuseActivations, LeavesNearMissesOfHardSwish) {
  expect_no_rewrite("fuse-activations", R"(
    graph(%x: f32[n,3]) {
      %zero = const f32[] [0]
      %three = const f32[] [3]
      %six = const f32[] [6]
      %a = Add(%x, %three)
      %c = Clip(%a, %zero, %six)
      %m = Mul(%x, %c)
      %y = Div(%m, %three)
      %h = HardSigmoid(%x)
      %z = Mul(%x, %h)
      return %y, %z
    })");
}

TEST(FuseActivations, LeavesAConstantThatWidens) {
  expect_no_rewrite("fuse-activations", R"(
    graph(%x: f32[n,3]) {
      %zero = const f32[] [0]
      %three = const f32[] [3]
      %six = const f32[] [6]
      %a = Add(%x, %three)
      %c = Clip(%a, %zero, %six)
      %deep = const f32[1,1,1] [6]
      %m = Mul(%x, %c)
      %y = Div(%m, %deep)
      return %y
    })");
}

TEST(FuseActivations, HardSigmoid) {
  expect_rewrite("fuse-activations", R"(
    graph(%x: f32[n,3]) {
      %zero = const f32[] [0]
      %one = const f32[] [1]
      %four = const f32[] [4]
      %a = Add(%x, %one)
      %c = Clip(%a, %zero, %four)
      %y = Div(%c, %four)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %y = HardSigmoid(%x) {alpha = 0.25, beta = 0.25}
      return %y
    })");
}

TEST(FuseActivations, Swish) {
  expect_rewrite("fuse-activations", R"(
    graph(%x: f32[n,3]) {
      %k = const f32[] [1.5]
      %s = Sigmoid(%x)
      %a = Mul(%s, %x)
      %m = Mul(%a, %k)
      %t = Sigmoid(%m)
      %y = Mul(%a, %t)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %a = Swish(%x)
      %y = Swish(%a) {alpha = 1.5}
      return %y
    })");
}

TEST(FuseActivations, LeavesAGateOnAnotherValue) {
  expect_no_rewrite("fuse-activations", R"(
    graph(%x: f32[n,3], %z: f32[n,3]) {
      %s = Sigmoid(%z)
      %y = Mul(%x, %s)
      return %y
    })");
}

TEST(FuseActivations, GeluByErf) {
  expect_rewrite("fuse-activations", R"(
    graph(%x: f32[n,3]) {
      %half = const f32[] [0.5]
      %one = const f32[] [1]
      %root = const f32[] [1.4142135]
      %d = Div(%x, %root)
      %e = Erf(%d)
      %a = Add(%e, %one)
      %m = Mul(%x, %a)
      %y = Mul(%m, %half)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %y = Gelu(%x)
      return %y
    })");
}

TEST(FuseActivations, LeavesAnotherErf) {
  expect_no_rewrite("fuse-activations", R"(
    graph(%x: f32[n,3]) {
      %half = const f32[] [0.5]
      %one = const f32[] [1]
      %root = const f32[] [1.4]
      %d = Div(%x, %root)
      %e = Erf(%d)
      %a = Add(%e, %one)
      %m = Mul(%x, %a)
      %y = Mul(%m, %half)
      return %y
    })");
}

TEST(FuseActivations, GeluByTanhOfACube) {
  expect_rewrite("fuse-activations", R"(
    graph(%x: f32[n,3]) {
      %half = const f32[] [0.5]
      %one = const f32[] [1]
      %slope = const f32[] [0.7978846]
      %k = const f32[] [0.044715]
      %three = const f32[] [3]
      %p = Pow(%x, %three)
      %q = Mul(%p, %k)
      %s = Add(%x, %q)
      %u = Mul(%s, %slope)
      %t = Tanh(%u)
      %a = Add(%one, %t)
      %h = Mul(%half, %x)
      %y = Mul(%h, %a)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %y = Gelu(%x) {approximate = "tanh"}
      return %y
    })");
}

TEST(FuseActivations, GeluByTanhOfAProduct) {
  expect_rewrite("fuse-activations", R"(
    graph(%x: f32[n,3]) {
      %half = const f32[] [0.5]
      %one = const f32[] [1]
      %slope = const f32[] [0.7978846]
      %k = const f32[] [0.044715]
      %p = Mul(%k, %x)
      %q = Mul(%p, %x)
      %r = Add(%one, %q)
      %s = Mul(%x, %slope)
      %u = Mul(%s, %r)
      %t = Tanh(%u)
      %a = Add(%one, %t)
      %h = Mul(%half, %x)
      %y = Mul(%h, %a)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %y = Gelu(%x) {approximate = "tanh"}
      return %y
    })");
}

TEST(FuseNorms, LayerNormalization) {
  expect_rewrite("fuse-norms", R"(
    graph(%x: f32[n,3]) {
      %g = const f32[3] [1, 2, 3]
      %b = const f32[3] [4, 5, 6]
      %last = const i64[1] [-1]
      %e = const f32[] [0.25]
      %mean = ReduceMean(%x, %last)
      %d = Sub(%x, %mean)
      %square = Mul(%d, %d)
      %variance = ReduceMean(%square, %last)
      %sum = Add(%variance, %e)
      %root = Sqrt(%sum)
      %q = Div(%d, %root)
      %m = Mul(%q, %g)
      %y = Add(%b, %m)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %g = const f32[3] [1, 2, 3]
      %b = const f32[3] [4, 5, 6]
      %y = LayerNormalization(%x, %g, %b) {axis = -1, epsilon = 0.25}
      return %y
    })");
}

TEST(FuseNorms, LayerNormalizationWithoutParameters) {
  expect_rewrite("fuse-norms", R"(
    graph(%x: f32[n,3]) {
      %last = const i64[1] [-1]
      %e = const f32[] [0.25]
      %mean = ReduceMean(%x, %last)
      %d = Sub(%x, %mean)
      %square = Mul(%d, %d)
      %variance = ReduceMean(%square, %last)
      %sum = Add(%variance, %e)
      %root = Sqrt(%sum)
      %y = Div(%d, %root)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %g = const f32[3] [1, 1, 1]
      %y = LayerNormalization(%x, %g) {axis = -1, epsilon = 0.25}
      return %y
    })");
}

TEST(FuseNorms, RmsNormalization) {
  expect_rewrite("fuse-norms", R"(
    graph(%x: f32[n,3]) {
      %last = const i64[1] [1]
      %e = const f32[] [0.25]
      %two = const f32[] [2]
      %g = const f32[1,3] [1, 2, 3]
      %square = Pow(%x, %two)
      %mean = ReduceMean(%square, %last)
      %sum = Add(%e, %mean)
      %root = Sqrt(%sum)
      %inverse = Reciprocal(%root)
      %q = Mul(%inverse, %x)
      %y = Mul(%g, %q)
      return %y
    })",
                 R"(
    graph(%x: f32[n,3]) {
      %g = const f32[3] [1, 2, 3]
      %y = RMSNormalization(%x, %g) {axis = -1, epsilon = 0.25}
      return %y
    })");
}

TEST(FuseNorms, LeavesAMeanOverALeadingAxis) {
  expect_no_rewrite("fuse-norms", R"(
    graph(%x: f32[3,3]) {
      %last = const i64[1] [-1]
      %first = const i64[1] [0]
      %e = const f32[] [0.25]
      %mean = ReduceMean(%x, %last)
      %d = Sub(%x, %mean)
      %square = Mul(%d, %d)
      %variance = ReduceMean(%square, %first)
      %sum = Add(%variance, %e)
      %root = Sqrt(%sum)
      %y = Div(%d, %root)
      return %y
    })");
}

TEST(FuseNorms, LeavesParametersOfAnotherAxisOrRank) {
  expect_no_rewrite("fuse-norms", R"(
    graph(%x: f32[3,3]) {
      %g = const f32[3] [1, 1, 1]
      %rows = const f32[3,1] [1, 2, 3]
      %deep = const f32[1,1,3] [1, 2, 3]
      %a = LayerNormalization(%x, %g)
      %y = Mul(%a, %rows)
      %b = LayerNormalization(%x, %g)
      %z = Add(%b, %deep)
      return %y, %z
    })");
}

}  // namespace
}  // namespace graft::testing
