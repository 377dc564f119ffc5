// What a server needs: runs that end on request, no leaks, and no more threads than it may use.
#include <gmock/gmock.h>
#include <malloc.h>
#include <sched.h>

#include <ctime>
#include <thread>

#include "runtime/cpu_quota.h"
#include "runtime/threads.h"
#include "support/testing.h"
#include "system/system_memory.h"
#include "tools/random_inputs.h"

namespace graft::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

const char* const products = R"(
  graph(%x: f32[n,n]) {
    %a = MatMul(%x, %x)  %b = MatMul(%a, %x)  %c = MatMul(%b, %a)  %d = MatMul(%c, %b)
    return %d
  })";

TEST(Stopping, TakesEffectBeforeEachLargeKernel) {
  const Session session = Session::from_bytes(products);
  const std::vector<Array> inputs = random_inputs(session, {{"x", {640, 640}}});
  const std::stop_source source;
  std::vector<TraceEvent> trace;
  const auto is_kernel = [](const auto& event) { return event.kind == TraceEvent::Kind::kernel; };
  int checks = 0;
  const auto cancel_before_the_second = [&] {
    if (++checks == 2) source.request_stop();
    return false;
  };

  EXPECT_THROW(run(session, inputs, {{}, &trace, source.get_token(), cancel_before_the_second}),
               RunStopped);
  EXPECT_EQ(std::ranges::count_if(trace, is_kernel), 2);

  checks = 0;
  run(session, inputs, {.is_interrupted = [&] { return ++checks < 0; }});
  EXPECT_EQ(checks, 4);
}

TEST(Stopping, ARunThatIsLateOrCancelledDoesNotStart) {
  const Session session = Session::from_bytes(products);
  const std::vector<Array> inputs = random_inputs(session);
  const std::stop_source source;
  source.request_stop();
  EXPECT_THROW(run(session, inputs, {.stop = source.get_token()}), RunStopped);
  EXPECT_THROW(run(session, inputs, {.deadline = std::chrono::steady_clock::now()}), RunStopped);
}

TEST(Stopping, EndsALoopThatHasNoKernel) {
  const Session session = Session::from_bytes(R"(
    graph(%go: bool[]) {
      %y = Loop(_, %go, %go) {num_carried = 1} graph(%i, %on, %a) { return %on, %a }
      return %y
    })",
                                              {"reference"});
  EXPECT_THROW(run(session, {array<bool>({}, {true})}, {std::chrono::steady_clock::now() + 5ms}),
               RunStopped);
}

int64_t heap_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

TEST(Serving, AMillionRunsLeakNothing) {
  const Session session = Session::from_bytes(R"(
    graph(%x: f32[n], %trips: i64[], %index: i64[]) {
      %y = Loop(%trips, _, %x) {num_carried = 1} graph(%i, %go, %a) { %b = Neg(%a)  return %go, %b }
      %item = Gather(%y, %index)
      return %item
    })");
  const auto feed = [](int64_t size, int64_t trips, int64_t index) {
    return std::vector{tools::random_array(DType::f32, {size}, 0), array<int64_t>({}, {trips}),
                       array<int64_t>({}, {index})};
  };
  std::vector<std::vector<Array>> feeds;
  for (int64_t size = 1; size <= 25; ++size) feeds.push_back(feed(size, 2, 0));
  const auto serve = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      EXPECT_THROW(run(session, feed(3, 1, 7)), Error);
      EXPECT_THROW(run(session, feed(3, 1000, 0), {.is_interrupted = [] { return true; }}),
                   RunStopped);
      for (const auto& inputs : feeds) {
        const std::vector<Tensor> views = tools::views_of(inputs);
        for (int i = 0; i < 20; ++i) session.run(views);
      }
    }
  };

  serve(20);
  const int64_t before = heap_in_use();
  serve(2000);

  // The smallest block for each failed run would be more.
  EXPECT_LT(heap_in_use() - before, 32'000);
}

TEST(Serving, IdleThreadsSleep) {
  const Session session = Session::from_bytes(products, {.threads = 2});
  run(session, random_inputs(session, {{"x", {256, 256}}}));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(1s);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 100);
}

TEST(ThreadCount, FollowsTheAffinity) {
  cpu_set_t all{};
  ASSERT_EQ(sched_getaffinity(0, sizeof(all), &all), 0);
  EXPECT_EQ(usable_threads(10'000), CPU_COUNT(&all));
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);

  ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
  const std::array counts{usable_threads(0), usable_threads(2)};
  sched_setaffinity(0, sizeof(all), &all);

  EXPECT_THAT(counts, ElementsAre(1, 1));
}

using Files = std::map<std::string, std::string>;

// The root of a file system. `files` lie under /sys/fs/cgroup.
std::filesystem::path machine_with(const char* groups, const Files& files) {
  static int count = 0;
  const std::string root = cat("machine-", ++count);
  for (const auto& [name, text] : files) write_file(cat(root, "/sys/fs/cgroup/", name), text);
  write_file(root + "/proc/meminfo", "MemFree: 1 kB\nMemAvailable:   7 kB\nSwapFree: 1 kB\n");
  return write_file(root + "/proc/self/cgroup", groups).parent_path() / "../..";
}

std::optional<size_t> quota_with(const char* groups, const Files& files) {
  return cpu_quota(machine_with(groups, files));
}

TEST(AvailableMemory, IsTheLeastThatTheMachineOrAGroupHasLeft) {
  EXPECT_EQ(available_memory(machine_with("0::/a\n", {{"a/memory.max", "max\n"}})), 8192);
  EXPECT_EQ(available_memory(machine_with("0::/a\n", {{"memory.max", "5000\n"},
                                                      {"memory.stat", "anon 4000\nfile 900\n"},
                                                      {"a/memory.max", "3000\n"}})),
            1000);
  EXPECT_EQ(available_memory(machine_with("4:memory:/a\n0::/\n",
                                          {{"memory/a/memory.limit_in_bytes", "5000\n"},
                                           {"memory/a/memory.stat", "rss 1\ntotal_rss 500\n"}})),
            4500);
}

TEST(ThreadCount, TheTightestQuotaAboveTheProcessCounts) {
  EXPECT_EQ(quota_with("0::/pods/a:b/main\n", {{"cpu.max", "800000 100000\n"},
                                               {"pods/cpu.max", "300000 100000\n"},
                                               {"pods/a:b/cpu.max", "400000 100000\n"},
                                               {"pods/a:b/main/cpu.max", "max 100000\n"},
                                               {"pods/other/cpu.max", "100000 100000\n"}}),
            3);
}

TEST(ThreadCount, APartOfACoreIsRoundedUp) {
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "250000 100000\n"}}), 3);
  EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", "1000 100000\n"}}), 1);
}

TEST(ThreadCount, ReadsTheQuotaOfVersion1) {
  const char* const groups = "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/\n";
  for (const std::string group : {"cpu/docker/abc/", "cpu/"})
    EXPECT_EQ(quota_with(groups, {{group + "cpu.cfs_quota_us", "100000\n"},
                                  {group + "cpu.cfs_period_us", "50000\n"},
                                  {"cpu/other/cpu.cfs_quota_us", "1000\n"},
                                  {"cpu/other/cpu.cfs_period_us", "50000\n"}}),
              2);
}

TEST(ThreadCount, ThereMayBeNoQuota) {
  EXPECT_EQ(quota_with("", {}), std::nullopt);
  for (const char* text : {"max 100000\n", "", "100000 0\n", "nonsense"})
    EXPECT_EQ(quota_with("0::/\n", {{"cpu.max", text}}), std::nullopt);
  EXPECT_EQ(quota_with("1:cpu:/\n",
                       {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace graft::testing
