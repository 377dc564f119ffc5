#include "runtime/threads.h"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "runtime/cpu_quota.h"

#ifdef GRAFT_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

namespace graft {
namespace {

// A forked child has none of oneTBB's threads, but it has any lock that one of them held. So it
// must not call oneTBB again.
bool has_lost_threads = false;

void watch_for_forks() {
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { has_lost_threads = true; });
}

// oneTBB counts them only once, and has no threads for more.
size_t allowed_cores() {
  const int at_first = tbb::info::default_concurrency();
  std::array<cpu_set_t, 8> mask{};  // Linux has up to 8,192 cores.
  if (sched_getaffinity(getpid(), sizeof(mask), mask.data()) != 0) return at_first;
  return std::min(at_first, CPU_COUNT_S(sizeof(mask), mask.data()));
}

// Debian's oneTBB is not instrumented, so ThreadSanitizer has to be told what a fork or a join
// orders: all before a `release` happens before all after the next `acquire`.
struct Edge {
#ifdef GRAFT_THREAD_SANITIZER
  void release() { __tsan_release(this); }
  void acquire() { __tsan_acquire(this); }
#else
  void release() {}
  void acquire() {}
#endif
};

}  // namespace

struct Threads::Arena : tbb::task_arena {
  using task_arena::task_arena;
};

size_t usable_threads(size_t wanted) {
  if (wanted == 1 || has_lost_threads) return 1;
  return std::min(allowed_cores(), wanted > 0 ? wanted : cpu_quota().value_or(SIZE_MAX));
}

Threads::Threads(size_t count) : count_(usable_threads(count)) {
  if (count_ > 1) arena_ = std::make_unique<Arena>(static_cast<int>(count_));
}

Threads::~Threads() {
  if (has_lost_threads) std::ignore = arena_.release();
}

void Threads::on_each(size_t threads, const std::function<void()>& work) const {
  const auto task = [](void* self, int64_t, int64_t, size_t) {
    (*static_cast<const std::function<void()>*>(self))();
  };
  parallel_for(static_cast<int64_t>(threads), task, const_cast<std::function<void()>*>(&work));
}

void Threads::parallel_for(int64_t size, GraftTask task, void* self) const {
  const int64_t workers = std::min(size, static_cast<int64_t>(count_));
  if (workers <= 1) return task(self, 0, size, 0);
  Edge fork, join;
  const auto share = [&](int64_t worker) {
    fork.acquire();
    task(self, size * worker / workers, size * (worker + 1) / workers, static_cast<size_t>(worker));
    join.release();
  };
  if (has_lost_threads) [[unlikely]] {
    for (int64_t worker = 0; worker < workers; ++worker) share(worker);
    return;
  }
  watch_for_forks();
  fork.release();
  arena_->execute(
      [&] { tbb::parallel_for(int64_t{0}, workers, share, tbb::static_partitioner()); });
  join.acquire();
}

}  // namespace graft
