// Plans, memory and failures, on the CPU.
#include <gmock/gmock.h>

#include "support/testing.h"

namespace graft::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Kind = TraceEvent::Kind;

Session load(const std::string& graph) { return Session::from_bytes(graph, {"reference"}); }

Array filled(int64_t size, float item) {
  Array result(DType::f32, {size});
  std::ranges::fill(result.view().span<float>(), item);
  return result;
}

Array integer(int64_t number) { return array<int64_t>({}, {number}); }
std::vector<float> floats(const Array& result) { return result.view().to_vector<float>(); }

// The nodes that have an event of this kind in one run, in order.
std::vector<std::string> traced(Kind kind, const Session& session,
                                const std::vector<Array>& inputs) {
  std::vector<TraceEvent> trace;
  run(session, inputs, {.trace = &trace});
  std::vector<std::string> names;
  for (const TraceEvent& event : trace)
    if (event.kind == kind) names.push_back(event.node->name);
  return names;
}

const char* const two_chains = R"(
  graph(%x: f32[n], %y: f32[m]) { %a = Neg(%x)  %b = Abs(%y)  return %a, %b })";

TEST(Plans, AreKeptForShapesThatComeBack) {
  const Session session = load(two_chains);
  const auto planned = [&](int64_t n) {
    return traced(Kind::inference, session, {filled(n, 1), filled(2, 1)});
  };
  EXPECT_THAT(planned(3), ElementsAre("a", "b"));
  EXPECT_THAT(planned(4), Contains("a"));
  EXPECT_THAT(planned(3), IsEmpty());
  EXPECT_THAT(planned(4), IsEmpty());
}

TEST(Plans, AreBoundedAndOnlyReachedNodesArePreparedAgain) {
  const Session session = load(two_chains);
  for (int64_t n = 1; n <= 100; n += 2)
    for (const int64_t size : {n, n + 1, n, n + 1}) run(session, {filled(size, 1), filled(2, 1)});
  EXPECT_THAT(traced(Kind::inference, session, {filled(99, 1), filled(2, 1)}), IsEmpty());
  EXPECT_THAT(traced(Kind::inference, session, {filled(3, 1), filled(2, 1)}), ElementsAre("a"));
}

TEST(Plans, OfRecurringShapesOutlastAnyNumberOfNewOnes) {
  const Session session = load(two_chains);
  for (const int64_t n : {1, 2, 3, 2, 3}) run(session, {filled(n, 1), filled(2, 1)});
  for (int64_t n = 4; n <= 100; ++n) run(session, {filled(n, 1), filled(2, 1)});
  EXPECT_THAT(traced(Kind::inference, session, {filled(2, 1), filled(2, 1)}), IsEmpty());
}

TEST(Plans, FollowAValueThatAShapeRuleReads) {
  const Session session = load(R"(
    graph(%x: f32[6], %shape: i64[2]) { %y = Reshape(%x, %shape)  return %y })");
  for (const int64_t rows : {2, 3, 2, 6})
    EXPECT_EQ(run(session, {filled(6, 1), array<int64_t>({2}, {rows, -1})})[0].view().dim(0), rows);
}

TEST(Plans, HoldWhatFollowsFromShapes) {
  const Session session = load(R"(
    graph(%x: f32[n]) { %size = Shape(%x)  %twice = Add(%size, %size)  %y = Tile(%x, %twice)  return %y })");
  EXPECT_THAT(traced(Kind::kernel, session, {filled(3, 1)}), ElementsAre("y"));
  EXPECT_EQ(run(session, {filled(2, 1)})[0].view().count(), 8);
}

TEST(Plans, AGrowingLoopValueDoesNotReplanTheBody) {
  const Session session = load(R"(
    graph(%trips: i64[], %x: f32[1]) {
      %state, %all = Loop(%trips, _, %x, %x) {num_carried = 2} graph(%i, %go, %s, %list) {
        %next = Neg(%s)  %longer = Concat(%list, %next) {axis = 0}
        return %go, %next, %longer
      }
      return %all
    })");
  EXPECT_THAT(traced(Kind::inference, session, {integer(50), filled(1, 2)}),
              Contains("next").Times(1));
  EXPECT_THAT(floats(run(session, {integer(3), filled(1, 2)})[0]), ElementsAre(2, -2, 2, -2));
}

TEST(Plans, AStaticProducerFeedsAConsumerDeclaredDynamic) {
  const Session session =
      load("graph(%x: f32[2]) { %a = Neg(%x)  %y = Abs(%a as [?])  return %y }");
  EXPECT_THAT(floats(run(session, {filled(2, 3)})[0]), ElementsAre(3, 3));
}

TEST(Plans, InferThroughAFusedBody) {
  const std::string text = inspect_text(R"(
    graph(%x: f32[n]) {
      %y = Fused(%x) graph(%a) { %b = Concat(%a, %a) {axis = 0}  return %b }
      return %y
    })",
                                        "reference")
                               .text;
  EXPECT_THAT(text, HasSubstr("%y: f32[2*n] = Fused"));
}

TEST(Plans, NameTheNodeWithinAGroupThatFails) {
  const Session session = Session::from_bytes(R"(
    graph(%x: f32[n], %z: f32[m]) { %r = Relu(%x)  %sum = Add(%r, %z)  return %sum })");
  EXPECT_THAT(
      error_of([&] { run(session, {array<float>({2}, {1, 2}), array<float>({3}, {1, 2, 3})}); }),
      HasSubstr(R"(node "sum" (Add): shapes [2] and [3] do not broadcast)"));
}

TEST(Memory, AnOverwriteSparesWhatAViewStillNeeds) {
  const Session session = load(R"(
    graph(%x: f32[2]) {
      %a = Neg(%x)  %view = Identity(%a)  %b = Abs(%a)  %c = Add(%b, %b)  %y = Mul(%c, %view)
      return %y
    })");
  const Array x = array<float>({2}, {1, -2});
  EXPECT_THAT(floats(run(session, {x})[0]), ElementsAre(-2, 8));
  EXPECT_THAT(floats(x), ElementsAre(1, -2));
}

TEST(Memory, AnOverwriteSparesResultsAndLaterSegments) {
  const Session session = load(R"(
    graph(%x: f32[2]) {
      %a = Neg(%x)  %b = Relu(%a)  %places = NonZero(%b)  %c = Gather(%a, %places)  %d = Neg(%c)
      return %a, %c, %d
    })");
  const auto outputs = run(session, {array<float>({2}, {1, -2})});
  EXPECT_THAT(floats(outputs[0]), ElementsAre(-1, 2));
  EXPECT_THAT(floats(outputs[1]), ElementsAre(2));
  EXPECT_THAT(floats(outputs[2]), ElementsAre(-2));
}

TEST(Memory, CarriedValuesMayTradePlaces) {
  const Session session = load(R"(
    graph(%trips: i64[], %x: f32[1]) {
      %p, %q = Loop(%trips, _, %x, %x) {num_carried = 2} graph(%i, %go, %a, %b) {
        %sum = Add(%a, %b)  return %go, %b, %sum
      }
      return %p
    })");
  EXPECT_THAT(floats(run(session, {integer(10), filled(1, 1)})[0]), ElementsAre(89));
}

TEST(Memory, OutputsOutliveLaterRunsAndTheSession) {
  for (const int64_t size : {3, 100'000}) {  // Copied, and handed over.
    std::vector<Array> first;
    {
      const Session session = load(R"(
        graph(%x: f32[n]) { %a = Neg(%x)  %view = Identity(%a)  return %a, %view, %x })");
      first = run(session, {filled(size, 1)});
      run(session, {filled(size, 2)});
    }
    EXPECT_EQ(floats(first[0]), floats(filled(size, -1)));
    EXPECT_EQ(floats(first[1]), floats(filled(size, -1)));
    EXPECT_EQ(floats(first[2]), floats(filled(size, 1)));
  }
}

const char* const doubling = R"(
  graph(%trips: i64[], %x: f32[n], %index: i64[]) {
    %y = Loop(%trips, _, %x) {num_carried = 1} graph(%i, %go, %a) { %b = Add(%a, %a)  return %go, %b }
    %item = Gather(%y, %index)
    return %y, %item
  })";

TEST(Runs, AFailureLeavesTheSessionUsable) {
  const Session session = load(doubling);
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(error_of([&] { run(session, {integer(1), filled(2, 1), integer(5)}); }),
                HasSubstr("node \"item\" (Gather)"));
    EXPECT_THAT(floats(run(session, {integer(1), filled(2, 1), integer(1)})[1]), ElementsAre(2));
  }
}

TEST(Runs, AFailureWhilePlanningLeavesTheSessionUsable) {
  const Session session = load("graph(%x: f32[n], %y: f32[m]) { %z = Add(%x, %y)  return %z }");
  EXPECT_THAT(error_of([&] { run(session, {filled(2, 1), filled(3, 1)}); }),
              HasSubstr("do not broadcast"));
  EXPECT_THAT(floats(run(session, {filled(2, 1), filled(1, 1)})[0]), ElementsAre(2, 2));
}

TEST(Runs, ADeadlineEndsAnEndlessLoop) {
  const Session session = load(doubling);
  const RunOptions soon{std::chrono::steady_clock::now() + std::chrono::milliseconds(5)};
  EXPECT_THAT(error_of([&] { run(session, {integer(INT64_MAX), filled(1, 1), integer(0)}, soon); }),
              HasSubstr("deadline"));
  EXPECT_THAT(floats(run(session, {integer(3), filled(1, 1), integer(0)})[0]), ElementsAre(8));
}

}  // namespace
}  // namespace graft::testing
