#include <gmock/gmock.h>

#include <thread>

#include "support/testing.h"

namespace graft::testing {
namespace {

std::string executor_in_use(const Session& session) {
  std::vector<TraceEvent> events;
  run(session, random_inputs(session), {.trace = &events});
  return events.back().node->executor;
}

std::filesystem::path write_pipeline(const std::string& executor) {
  return write_file("swapped.json",
                    cat(R"({"extends": "default", "executors": [")", executor, "\"]}"));
}

Session load_with(const std::string& executor) {
  return Session(write_file("swapped.graft", "graph(%x: f32[n]) {\n%y = Relu(%x)\nreturn %y\n}"),
                 {.pipeline = write_pipeline(executor)});
}

TEST(Reload, SwapsTheExecutorWhileOtherThreadsRun) {
  Session session = load_with("generic");
  const std::vector inputs{array<float>({2}, {-1, 2})};
  const Array expected = array<float>({2}, {0, 2});
  const auto keep_running = [&, copy = session](const std::stop_token& stop) {
    do expect_close(run(copy, inputs)[0].view(), expected.view());
    while (!stop.stop_requested());
  };
  const std::jthread first(keep_running);
  const std::jthread second(keep_running);
  for (int swap = 0; swap < 20; ++swap) {
    const std::string executor = swap % 2 == 0 ? "simd" : "generic";
    write_pipeline(executor);
    session.reload();
    EXPECT_EQ(executor_in_use(session), executor);
  }
}

TEST(Reload, KeepsTheOldCodeIfItFails) {
  Session session = load_with("generic");
  write_pipeline("control");
  EXPECT_THAT(error_of([&] { session.reload(); }), ::testing::HasSubstr("no executor runs it"));
  EXPECT_EQ(executor_in_use(session), "generic");
}

}  // namespace
}  // namespace graft::testing
