#include "runtime/threads.h"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>

namespace graft {

struct Threads::Arena : tbb::task_arena {
  using task_arena::task_arena;
};

size_t usable_threads(size_t wanted) {
  if (wanted == 1) return 1;
  const auto cores = static_cast<size_t>(tbb::info::default_concurrency());
  return wanted == 0 ? cores : std::min(wanted, cores);
}

Threads::Threads(size_t count) : count_(usable_threads(count)) {
  if (count_ > 1) arena_ = std::make_unique<Arena>(static_cast<int>(count_));
}

Threads::~Threads() = default;

void Threads::on_each(size_t threads, const std::function<void()>& work) const {
  const auto task = [](void* self, int64_t, int64_t, size_t) {
    (*static_cast<const std::function<void()>*>(self))();
  };
  parallel_for(static_cast<int64_t>(threads), task, const_cast<std::function<void()>*>(&work));
}

void Threads::parallel_for(int64_t size, GraftTask task, void* self) const {
  const int64_t workers = std::min(size, static_cast<int64_t>(count_));
  if (workers <= 1) return task(self, 0, size, 0);
  const auto share = [&](int64_t worker) {
    task(self, size * worker / workers, size * (worker + 1) / workers, static_cast<size_t>(worker));
  };
  arena_->execute(
      [&] { tbb::parallel_for(int64_t{0}, workers, share, tbb::static_partitioner()); });
}

}  // namespace graft
