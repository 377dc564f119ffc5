// Kernels for text, signals, and images that are sampled at computed places.
#pragma once

#include <exception>
#include <mutex>

#include "kernels.h"

namespace graft::generic::special {

void add_text_kernels(KernelTable& table);
void add_signal_kernels(KernelTable& table);
void add_sampling_kernels(KernelTable& table);
void add_region_kernels(KernelTable& table);
void add_placing_kernels(KernelTable& table);

inline void add_kernels(KernelTable& table) {
  add_text_kernels(table);
  add_signal_kernels(table);
  add_sampling_kernels(table);
  add_region_kernels(table);
  add_placing_kernels(table);
}

// Calls `task(begin, end)` on parts of [0, count), among threads if the `work`, in elements, repays
// that. Unlike those of Call::parallel_for, the task may throw.
inline void share_work(const Call& call, int64_t count, int64_t work,
                       const std::function<void(int64_t, int64_t)>& task) {
  constexpr int64_t least_shared = 1 << 13;
  if (work < least_shared) return task(0, count);
  std::mutex mutex;
  std::exception_ptr failure;
  call.parallel_for(count, [&](int64_t begin, int64_t end, size_t /*worker*/) {
    try {
      task(begin, end);
    } catch (...) {
      const std::lock_guard lock(mutex);
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace graft::generic::special
