// Sharing large tensors among the threads.
#pragma once

#include <graft/kernel.h>

#include "common/boxes.h"

namespace graft::generic {

// A parallel_for whose task may throw.
void run_on_threads(const Call& call, int64_t count,
                    const std::function<void(int64_t, int64_t)>& task);

// Calls `task(begin, end)` on parts of [0, count), which is work on this many `elements` in all.
template <class Task>
void share(const Call& call, int64_t count, int64_t elements, const Task& task) {
  if (!pays_to_share(call, elements)) return task(int64_t{0}, count);
  run_on_threads(call, count, std::cref(task));
}

}  // namespace graft::generic
