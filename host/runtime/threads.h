// The threads of one loaded model.
#pragma once

#include <graft/abi.h>

#include <functional>
#include <memory>

namespace graft {

// No more than the cores that the process may run on, since more would only take turns. 0 is one
// for each of those, within a container's quota.
size_t usable_threads(size_t wanted);

class Threads {
 public:
  explicit Threads(size_t count);
  ~Threads();

  size_t count() const { return count_; }
  // Calls `work` on that many threads at once, and passes on an exception.
  void on_each(size_t threads, const std::function<void()>& work) const;
  // Worker w always gets the w-th share of the range, so consecutive kernels meet warm caches.
  void parallel_for(int64_t size, GraftTask task, void* self) const;

 private:
  struct Arena;

  size_t count_;
  std::unique_ptr<Arena> arena_;
};

}  // namespace graft
