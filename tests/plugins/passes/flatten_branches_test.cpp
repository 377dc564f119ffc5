#include "support/testing.h"

namespace graft::testing {
namespace {

// `nodes` may use %is_two, which is true when n is 2, and %is_small, when it is below 4.
std::string on_shape(const std::string& nodes) {
  return cat(R"(
    graph(%x: f32[n]) {
      %size = Size(%x)
      %two = const i64[] [2]
      %four = const i64[] [4]
      %is_two = Equal(%size, %two)
      %is_small = Less(%size, %four))",
             "\n", nodes, "}");
}

// Checks every path in turn on one session, so that each run meets another's plan.
void expect_flat(const std::string& graph) {
  const std::string pipeline = pipeline_with("flatten-branches");
  for (const NodeReport& node : inspect_text(graph, pipeline).nodes) EXPECT_NE(node.op, "If");

  const auto model = write_file("branches.graft", graph);
  const Session flat(model, {pipeline});
  const Session nested(model, {pipeline_with("")});
  for (const int64_t n : {2, 3, 5, 2, 0, 5, 3}) {
    SCOPED_TRACE(cat("n = ", n));
    const std::vector<Array> inputs = random_inputs(nested, {{"x", {n}}});
    const std::vector<Array> expected = run(nested, inputs);
    const std::vector<Array> actual = run(flat, inputs);
    for (size_t i = 0; i < expected.size(); ++i) expect_close(actual[i].view(), expected[i].view());
  }
}

TEST(FlattenBranches, SwitchesOperandsAndLeavesWeightsDirect) {
  expect_rewrite("flatten-branches", R"(
    graph(%c: bool[], %x: f32[2]) {
      %y = If(%c, %x) graph(%a) {
        %w = const f32[2] [3, 4]
        %m = Mul(%a, %w)
        return %m
      } graph(%a) { return %a }
      return %y
    })",
                 R"(
    graph(%c: bool[], %x: f32[2]) {
      %w = const f32[2] [3, 4]
      %no, %yes = Switch(%x, %c)
      %m = Mul(%yes, %w)
      %y = Merge(%m, %no)
      return %y
    })");
}

TEST(FlattenBranches, GuardsConstantResultsAndNodesThatReadOnlyConstants) {
  expect_flat(on_shape(R"(
    %k = const f32[3] [1, 2, 3]
    %y, %z = If(%is_two, %k, %size) graph(%a, %s) { return %a, %s } graph(%a, %s) {
      %minus = Neg(%a)
      %twice = Add(%s, %s)
      return %minus, %twice
    }
    return %y, %z)"));
}

TEST(FlattenBranches, DoesNotRunOrInferTheBranchNotTaken) {
  expect_flat(on_shape(R"(
    %y = If(%is_two, %x) graph(%a) {
      %shape = const i64[2] [2, 1]
      %column = Reshape(%a, %shape)
      return %column
    } graph(%a) { return %a }
    %z = Neg(%y)
    return %z)"));
}

TEST(FlattenBranches, FlattensNestedIfs) {
  expect_flat(on_shape(R"(
    %k = const f32[1] [7]
    %y = If(%is_small, %x, %is_two, %k) graph(%a, %c, %k) {
      %inner = If(%c, %a, %k) graph(%b, %k) { %n = Neg(%b) return %n } graph(%b, %k) { return %k }
      return %inner
    } graph(%a, %c, %k) {
      %inner = If(%c, %k) graph(%k) { return %k } graph(%k) { %n = Neg(%k) return %n }
      return %inner
    }
    return %y)"));
}

TEST(FlattenBranches, KeepsAConditionThatFollowsFromData) {
  expect_no_rewrite("flatten-branches", R"(
    graph(%x: f32[n]) {
      %sum = ReduceSum(%x) {keepdims = 0}
      %zero = const f32[] [0]
      %c = Less(%sum, %zero)
      %y = If(%c, %x) graph(%a) { %n = Neg(%a) return %n } graph(%a) { return %a }
      return %y
    })");
}

TEST(FlattenBranches, KeepsAConditionThatChangesWithEachIteration) {
  expect_no_rewrite("flatten-branches", R"(
    graph(%n: i64[], %x: f32[2]) {
      %y = Loop(%n, _, %x) {num_carried = 1} graph(%i, %go, %a) {
        %two = const i64[] [2]
        %c = Less(%i, %two)
        %b = If(%c, %a) graph(%p) { %q = Neg(%p) return %q } graph(%p) { return %p }
        return %go, %b
      }
      return %y
    })");
}

TEST(FlattenBranches, KeepsAFaultyBranch) {
  expect_no_rewrite("flatten-branches", R"(
    graph(%c: bool[], %x: f32[2], %w: f32[3]) {
      %y = If(%c, %x, %w) graph(%a, %b) { return %a } graph(%a, %b) { %s = Add(%a, %b) return %s }
      return %y
    })");
}

}  // namespace
}  // namespace graft::testing
