// The shape engine on a device with a queue; slow.cpp is the device.
#include <gmock/gmock.h>

#include <fstream>

#include "support/testing.h"

namespace graft::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Queue : public ::testing::Test {
 protected:
  Session load(const std::string& graph) const {
    const std::string pipeline = cat(R"({
      "extends": "reference", "insert": [{"op": "slow.ops"}],
      "executors": [{"executor": "slow", "options": {"log": ")",
                                     log_.string(), R"("}},
                    "generic", "control"]})");
    return Session::from_bytes(graph, {write_file("slow.json", pipeline), {SLOW_FOLDER}});
  }

  std::string events() const {
    std::ifstream file(log_);
    std::vector<std::string> lines;
    for (std::string line; std::getline(file, line);) lines.push_back(line);
    return join(lines);
  }

  static std::vector<float> floats(const Array& result) { return result.view().to_vector<float>(); }

  const Array mixed_ = array<float>({4}, {1, -2, 3, 0});
  const Array negative_ = array<float>({4}, {-1, 2, 3, 4});

 private:
  std::filesystem::path log_ = write_file("events.log", "");
};

TEST_F(Queue, InferenceAndLaunchesRunAheadOfExecution) {
  const Session session = load(R"(
    graph(%x: f32[n]) {
      %a = Slow(%x)  %size = Shape(%a)  %view = Reshape(%a, %size)  %b = Slow(%view)
      return %b
    })");
  EXPECT_THAT(floats(run(session, {mixed_})[0]), ElementsAre(1, -2, 3, 0));
  EXPECT_EQ(events(), "prepare a, prepare b, launch a, launch b, finish a, finish b");
}

TEST_F(Queue, WaitsAtAFuture) {
  const Session session = load(R"(
    graph(%x: f32[n]) { %a = SlowPositives(%x)  %b = Slow(%x)  %c = Slow(%a)  return %b, %c })");
  EXPECT_THAT(floats(run(session, {mixed_})[1]), ElementsAre(1, 3));
  EXPECT_EQ(events(),
            "prepare a, prepare b, launch a, launch b, finish a, finish b, "
            "prepare c, launch c, finish c");
}

TEST_F(Queue, WaitsAtANeededValue) {
  const Session session = load(R"(
    graph(%x: f32[n], %shape: i64[2]) {
      %a = Slow(%shape)  %view = Reshape(%x, %a)  %b = Slow(%view)
      return %b
    })");
  std::vector<TraceEvent> trace;
  const auto outputs = run(session, {mixed_, array<int64_t>({2}, {2, 2})}, {.trace = &trace});
  EXPECT_EQ(outputs[0].view().shape(), Sizes({2, 2}));
  EXPECT_EQ(events(), "prepare a, launch a, finish a, prepare b, launch b, finish b");

  std::vector<std::string> waits;
  for (const TraceEvent& event : trace)
    if (event.kind == TraceEvent::Kind::wait) waits.push_back(event.node->name);
  EXPECT_THAT(waits, ElementsAre("a", "b"));
}

TEST_F(Queue, GoesOnPastAFutureOfAnotherExecutor) {
  const Session session = load(R"(
    graph(%x: f32[n]) {
      %a = Slow(%x)  %b = Slow(%a)
      %places = NonZero(%x)  %picked = Gather(%x, %places)  %negated = Neg(%picked)
      %c = Slow(%negated)
      return %b, %c
    })");
  const auto outputs = run(session, {mixed_});
  EXPECT_THAT(floats(outputs[0]), ElementsAre(1, -2, 3, 0));
  EXPECT_THAT(floats(outputs[1]), ElementsAre(-1, 2, -3));
  EXPECT_THAT(events(), HasSubstr("launch b, prepare c, launch c, finish a"));
}

TEST_F(Queue, TheHostNeitherReadsNorReusesMemoryThatIsInFlight) {
  const Session session = load(R"(
    graph(%x: f32[n]) {
      %minus = Neg(%x)  %a = Slow(%minus)
      %size = Abs(%x)  %twice = Add(%size, %size)  %y = Add(%twice, %a)
      return %y
    })");
  EXPECT_THAT(floats(run(session, {mixed_})[0]), ElementsAre(1, 6, 3, 0));
}

TEST_F(Queue, ALoopReadsWhatItsLastIterationEnqueued) {
  const Session session = load(R"(
    graph(%x: f32[n]) {
      %trips = const i64[] [3]  %start = Slow(%x)
      %y = Loop(%trips, _, %start) {num_carried = 1} graph(%i, %go, %a) {
        %twice = Add(%a, %a)  %next = Slow(%twice)  return %go, %next
      }
      return %y
    })");
  EXPECT_THAT(floats(run(session, {mixed_})[0]), ElementsAre(8, -16, 24, 0));
}

TEST_F(Queue, AFailureOnTheDeviceEndsTheRunAtOnce) {
  const Session session = load(R"(
    graph(%x: f32[n]) { %a = SlowCheck(%x)  %b = SlowPositives(%a)  %c = Slow(%b)  return %c })");
  EXPECT_THAT(error_of([&] { run(session, {negative_}); }), HasSubstr("met a negative number"));
  EXPECT_EQ(events(), "prepare a, prepare b, launch a, launch b");
  EXPECT_THAT(floats(run(session, {mixed_})[0]), ElementsAre(1, 3));
}

TEST_F(Queue, AFailureOnTheHostDrainsTheQueueBeforeBuffersGo) {
  const Session session = load(R"(
    graph(%x: f32[n], %i: i64[]) { %a = Slow(%x)  %b = Gather(%x, %i)  %c = Slow(%b)  return %a, %c })");
  EXPECT_THAT(error_of([&] { run(session, {mixed_, array<int64_t>({}, {9})}); }),
              HasSubstr("node \"b\" (Gather)"));
  EXPECT_EQ(events(), "prepare a, prepare c, launch a, finish a");
  EXPECT_THAT(floats(run(session, {mixed_, array<int64_t>({}, {2})})[1]), ElementsAre(3));
}

}  // namespace
}  // namespace graft::testing
