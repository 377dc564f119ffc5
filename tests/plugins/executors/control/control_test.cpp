#include <gmock/gmock.h>

#include "support/testing.h"

namespace graft::testing {
namespace {

using ::testing::HasSubstr;

// With no passes, so that the ops reach the executor as they are written.
Session load(const std::string& graph) {
  return Session(write_file("control.graft", graph), {pipeline_with("")});
}

Array number(int64_t value) { return array<int64_t>({}, {value}); }
Array truth(bool value) { return array<bool>({}, {value}); }
Array floats(std::initializer_list<float> items) {
  return array<float>({static_cast<int64_t>(items.size())}, items);
}

void expect_outputs(const Session& session, const std::vector<Array>& inputs,
                    const std::vector<Array>& expected) {
  const std::vector<Array> actual = run(session, inputs);
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    SCOPED_TRACE(cat("output ", i));
    expect_close(actual[i].view(), expected[i].view());
  }
}

std::string failure_of(const std::string& graph) {
  return error_of([&] {
    const Session session = load(graph);
    run(session, random_inputs(session));
  });
}

TEST(If, BranchesMayDifferInRank) {
  const Session session = load(R"(
    graph(%c: bool[], %x: f32[n]) {
      %y = If(%c, %x) graph(%a) { return %a } graph(%a) {
        %s = ReduceSum(%a) {keepdims = 0}
        return %s
      }
      %z = Neg(%y)
      return %z
    })");
  expect_outputs(session, {truth(true), floats({1, 2})}, {floats({-1, -2})});
  expect_outputs(session, {truth(false), floats({1, 2})}, {array<float>({}, {-3})});
  expect_outputs(session, {truth(true), floats({1, 2, 3})}, {floats({-1, -2, -3})});
}

TEST(If, AFaultyBranchFailsOnlyWhenTaken) {
  const Session session = load(R"(
    graph(%c: bool[], %x: f32[2], %w: f32[3]) {
      %y = If(%c, %x, %w) graph(%a, %b) { return %a } graph(%a, %b) {
        %s = Add(%a, %b)
        return %s
      }
      return %y
    })");
  EXPECT_THAT(error_of([&] { run(session, {truth(false), floats({1, 2}), floats({1, 2, 3})}); }),
              HasSubstr("broadcast"));
  expect_outputs(session, {truth(true), floats({1, 2}), floats({1, 2, 3})}, {floats({1, 2})});
}

TEST(If, RefusesBranchesThatDoNotFit) {
  EXPECT_THAT(failure_of(R"(
    graph(%c: bool[], %x: f32[2]) {
      %y = If(%c, %x) graph(%a) { return %a } graph(%a) { return %a, %a }
      return %y
    })"),
              HasSubstr("has 2 results and needs 1"));
}

TEST(SwitchAndMerge, RunOnlyTheLiveSide) {
  const Session session = load(R"(
    graph(%c: bool[], %x: f32[n]) {
      %no, %yes = Switch(%x, %c)
      %negated = Neg(%yes)
      %doubled = Concat(%no, %no) {axis = 0}
      %y = Merge(%negated, %doubled)
      return %y
    })");
  expect_outputs(session, {truth(true), floats({1, 2})}, {floats({-1, -2})});
  expect_outputs(session, {truth(false), floats({1, 2})}, {floats({1, 2, 1, 2})});
  expect_outputs(session, {truth(true), floats({3, 4})}, {floats({-3, -4})});
  expect_outputs(session, {truth(false), floats({})}, {floats({})});
}

TEST(Loop, GrowsACarriedValue) {
  const Session session = load(R"(
    graph(%n: i64[], %x: f32[1]) {
      %last, %all = Loop(%n, _, %x, %x) {num_carried = 2} graph(%i, %go, %item, %list) {
        %next = Add(%item, %item)
        %longer = Concat(%list, %next) {axis = 0}
        return %go, %next, %longer
      }
      return %last, %all
    })");
  expect_outputs(session, {number(3), floats({1})}, {floats({8}), floats({1, 2, 4, 8})});
  expect_outputs(session, {number(0), floats({5})}, {floats({5}), floats({5})});
  expect_outputs(session, {number(1), floats({3})}, {floats({6}), floats({3, 6})});
}

TEST(Loop, SwapsAndPassesThroughCarriedValues) {
  const Session session = load(R"(
    graph(%n: i64[], %x: f32[1], %y: f32[2], %z: f32[1]) {
      %p, %q, %r, %s = Loop(%n, _, %x, %y, %z, %x, %y) {num_carried = 4}
      graph(%i, %go, %a, %b, %c, %d, %invariant) {
        return %go, %b, %a, %c, %invariant
      }
      return %p, %q, %r, %s
    })");
  const Array x = floats({1}), y = floats({2, 3}), z = floats({4});
  expect_outputs(session, {number(3), x, y, z}, {y, x, z, y});
  expect_outputs(session, {number(4), x, y, z}, {x, y, z, y});
}

TEST(Loop, ACarriedValueMayChangeRank) {
  const Session session = load(R"(
    graph(%n: i64[], %x: f32[2]) {
      %y = Loop(%n, _, %x) {num_carried = 1} graph(%i, %go, %a) {
        %front = const i64[1] [0]
        %b = Unsqueeze(%a, %front)
        return %go, %b
      }
      return %y
    })");
  expect_outputs(session, {number(2), floats({1, 2})}, {array<float>({1, 1, 2}, {1, 2})});
}

TEST(Loop, DoesNotTakeACarriedConstantForFixed) {
  const Session session = load(R"(
    graph(%n: i64[]) {
      %one = const i64[1] [1]
      %size, %y = Loop(%n, _, %one, %one) {num_carried = 2} graph(%i, %go, %count, %old) {
        %step = const i64[1] [1]
        %more = Add(%count, %step)
        %filled = Expand(%i, %count)
        return %go, %more, %filled
      }
      return %y
    })");
  expect_outputs(session, {number(3)}, {array<int64_t>({3}, {2, 2, 2})});
}

TEST(Loop, StacksTheOldStateTheNewOneAndTheIndex) {
  const Session session = load(R"(
    graph(%n: i64[], %x: f32[1]) {
      %y, %olds, %news, %indices = Loop(%n, _, %x) {num_carried = 1} graph(%i, %go, %a) {
        %b = Add(%a, %a)
        return %go, %b, %a, %b, %i
      }
      return %y, %olds, %news, %indices
    })");
  expect_outputs(session, {number(3), floats({1})},
                 {floats({8}), array<float>({3, 1}, {1, 2, 4}), array<float>({3, 1}, {2, 4, 8}),
                  array<int64_t>({3}, {0, 1, 2})});
  const Array none = array<float>({0, 1}, {});
  expect_outputs(session, {number(-1), floats({1})},
                 {floats({1}), none, none, array<int64_t>({0}, {})});

  const std::vector<int64_t> indices =
      run(session, {number(1000), floats({0})})[3].view().to_vector<int64_t>();
  ASSERT_EQ(indices.size(), 1000);
  for (int64_t i = 0; i < 1000; ++i) ASSERT_EQ(indices[i], i);
}

TEST(Loop, EndsOnEitherCondition) {
  const auto counting_to_two = [](const std::string& header) {
    return load(cat("graph(%n: i64[], %c: bool[1]) { %y = Loop(", header, R"() graph(%i, %go) {
        %two = const i64[] [2]
        %again = Less(%i, %two)
        return %again, %i
      }
      return %y
    })"));
  };
  const Array yes = array<bool>({1}, {true}), no = array<bool>({1}, {false});
  const Array all = array<int64_t>({3}, {0, 1, 2});
  expect_outputs(counting_to_two("%n, %c"), {number(2), yes}, {array<int64_t>({2}, {0, 1})});
  expect_outputs(counting_to_two("%n, %c"), {number(9), no}, {array<int64_t>({0}, {})});
  expect_outputs(counting_to_two("_, %c"), {number(0), yes}, {all});
  expect_outputs(counting_to_two("%n, _"), {number(9), no}, {all});
}

TEST(Loop, NestsWithLoopsAndBranches) {
  // Round i doubles the value i times, and then negates it if i is 2.
  const Session session = load(R"(
    graph(%n: i64[], %x: f32[1]) {
      %y = Loop(%n, _, %x) {num_carried = 1} graph(%i, %go, %a) {
        %b = Loop(%i, _, %a) {num_carried = 1} graph(%j, %on, %c) {
          %d = Add(%c, %c)
          return %on, %d
        }
        %two = const i64[] [2]
        %flip = Equal(%i, %two)
        %e = If(%flip, %b) graph(%f) { %g = Neg(%f) return %g } graph(%f) { return %f }
        return %go, %e
      }
      return %y
    })");
  expect_outputs(session, {number(4), floats({1})}, {floats({-64})});
  expect_outputs(session, {number(2), floats({1})}, {floats({2})});
}

TEST(Loop, RunsAgainAfterAFailureInItsBody) {
  const Session session = load(R"(
    graph(%n: i64[], %x: f32[3]) {
      %y = Loop(%n, _, %x) graph(%i, %go, %table) {
        %item = Gather(%table, %i)
        return %go, %item
      }
      return %y
    })");
  EXPECT_THAT(error_of([&] { run(session, {number(4), floats({1, 2, 3})}); }), HasSubstr("Gather"));
  expect_outputs(session, {number(2), floats({4, 5, 6})}, {floats({4, 5})});
}

TEST(Loop, RefusesToStackUnequalShapes) {
  EXPECT_THAT(failure_of(R"(
    graph(%x: f32[1]) {
      %n = const i64[] [2]
      %y, %all = Loop(%n, _, %x) {num_carried = 1} graph(%i, %go, %a) {
        %b = Concat(%a, %a) {axis = 0}
        return %go, %b, %b
      }
      return %all
    })"),
              HasSubstr("shapes [2] and [4]"));
}

TEST(Loop, RefusesMoreCarriedValuesThanItHas) {
  EXPECT_THAT(failure_of(R"(
    graph(%n: i64[], %x: f32[1]) {
      %y = Loop(%n, _, %x) {num_carried = 2} graph(%i, %go, %a) { return %go, %a }
      return %y
    })"),
              HasSubstr("needs at least 4"));
}

TEST(Scan, WalksEachPortInItsOwnDirection) {
  const Session session = load(R"(
    graph(%start: f32[], %x: f32[n], %y: f32[m], %k: f32[]) {
      %total, %sums, %reversed = Scan(%start, %x, %y, %k) {num_states = 1, num_scan_inputs = 2,
          scan_input_directions = [0,1], scan_output_directions = [0,1]}
      graph(%sum, %a, %b, %scale) {
        %product = Mul(%a, %b)
        %next = Add(%sum, %product)
        %scaled = Mul(%a, %scale)
        return %next, %next, %scaled
      }
      return %total, %sums, %reversed
    })");
  const Array two = array<float>({}, {2});
  expect_outputs(session, {two, floats({1, 2, 3}), floats({100, 10, 1}), two},
                 {array<float>({}, {323}), floats({3, 23, 323}), floats({6, 4, 2})});
  EXPECT_THAT(error_of([&] { run(session, {two, floats({1, 2}), floats({1}), two}); }),
              HasSubstr("lengths 2 and 1"));
  expect_outputs(session, {two, floats({}), floats({}), two}, {two, floats({}), floats({})});
}

}  // namespace
}  // namespace graft::testing
