// One loaded model under many threads.
#include <gmock/gmock.h>

#include <atomic>
#include <cstring>
#include <thread>

#include "support/testing.h"

namespace graft::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Its outputs lie on both sides of the size from which they are handed over without a copy.
const char* const network = R"(
  graph(%x: f32[1,16,h,w], %trips: i64[], %negate: bool[]) {
    %filters = const f32[32,16,3,3] random
    %features = Conv(%x, %filters) {pads = [1,1,1,1]}
    %positive = Relu(%features)
    %shape = const i64[2] [-1, 32]
    %rows = Reshape(%positive, %shape)
    %mixed = Loop(%trips, _, %rows) {num_carried = 1} graph(%i, %go, %a) {
      %weights = const f32[32,32] random
      %product = MatMul(%a, %weights)
      %b = Tanh(%product)
      return %go, %b
    }
    %y = If(%negate, %mixed) graph(%a) { %b = Neg(%a)  return %b } graph(%a) { %b = Softmax(%a)  return %b }
    return %y, %positive
  })";

bool have_same_bytes(const Array& a, const Array& b) {
  const Tensor x = a.view();
  const Tensor y = b.view();
  return x.shape() == y.shape() && std::memcmp(x.data(), y.data(), x.byte_size()) == 0;
}

TEST(ConcurrentRuns, EightThreadsWithDifferentShapesGetTheAnswersOfOne) {
  const Session session = Session::from_bytes(network, {.threads = 2});
  constexpr int64_t case_count = 20;  // More than a segment keeps plans for.
  std::vector<std::vector<Array>> inputs;
  std::vector<std::vector<Array>> expected;
  for (int64_t i = 0; i < case_count; ++i) {
    inputs.push_back({random_inputs(session, {{"x", {1, 16, 3 + 2 * i, 20 + i % 3}}})[0],
                      array<int64_t>({}, {i % 4}), array<bool>({}, {i % 3 == 0})});
    expected.push_back(run(session, inputs.back()));
  }

  std::atomic<int> right = 0;
  const auto serve = [&](int64_t thread) {
    for (int64_t turn = 0; turn < 2 * case_count; ++turn) {
      const int64_t i = (3 * thread + 7 * turn) % case_count;
      if (std::ranges::equal(run(session, inputs[i]), expected[i], have_same_bytes)) ++right;
    }
  };
  std::array<std::jthread, 8> threads;
  for (size_t i = 0; i < threads.size(); ++i) threads[i] = std::jthread(serve, i);
  for (std::jthread& thread : threads) thread.join();

  EXPECT_EQ(right, 8 * 2 * case_count);
}

const char* const counting = R"(
  graph(%trips: i64[], %x: i64[]) {
    %y = Loop(%trips, _, %x) {num_carried = 1} graph(%i, %go, %a) { %b = Max(%a, %i)  return %go, %b }
    return %y
  })";

std::vector<Array> trips(int64_t count) {
  return {array<int64_t>({}, {count}), array<int64_t>({}, {0})};
}

TEST(ConcurrentRuns, CancellingEndsOnlyTheRunsThatHoldTheToken) {
  const Session session = Session::from_bytes(counting, {.threads = 2});
  std::atomic<bool> is_looping = false;
  std::string error;
  std::jthread endless([&](std::stop_token stop) {
    const auto note = [&] {
      is_looping = true;
      is_looping.notify_one();
      return false;
    };
    error = error_of(
        [&] { run(session, trips(INT64_MAX), {.stop = std::move(stop), .is_interrupted = note}); });
  });
  is_looping.wait(false);

  EXPECT_THAT(run(session, trips(1000))[0].view().to_vector<int64_t>(), ElementsAre(999));
  endless.request_stop();
  EXPECT_THAT(run(session, trips(2000))[0].view().to_vector<int64_t>(), ElementsAre(1999));
  endless.join();

  EXPECT_THAT(error, HasSubstr("the run was cancelled"));
}

}  // namespace
}  // namespace graft::testing
