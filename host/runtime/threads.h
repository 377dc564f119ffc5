// The threads of one loaded model.
#pragma once

#include <graft/abi.h>

#include <functional>
#include <memory>

namespace graft {

// 0 is one for each core that the process may use, and more than that would only take turns.
size_t usable_threads(size_t wanted);

class Threads {
 public:
  explicit Threads(size_t count);
  ~Threads();

  size_t count() const { return count_; }
  // Worker w always gets the w-th share of the range, so consecutive kernels meet warm caches.
  // Calls `work` on that many threads at once, and passes on an exception.
  void on_each(size_t threads, const std::function<void()>& work) const;
  void parallel_for(int64_t size, GraftTask task, void* self) const;

 private:
  struct Arena;

  size_t count_;
  std::unique_ptr<Arena> arena_;
};

}  // namespace graft
