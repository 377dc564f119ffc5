#include "weights.h"

#include <graft/error.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <vector>

namespace graft::simd {

Floats WeightPool::allocate(int64_t count) {
  constexpr int64_t huge_page = int64_t{2} << 20;
  constexpr int64_t block_floats = 16 * huge_page / sizeof(float);
  count = round_up(std::max<int64_t>(count, 1), line_floats);
  if (uses_heap_) {
    struct alignas(line_floats * sizeof(float)) Line {
      std::array<float, line_floats> items;
    };
    const auto lines = std::make_shared<std::vector<Line>>(count / line_floats);
    return {lines, lines->front().items.data()};
  }
  const std::lock_guard lock(mutex_);
  if (count > left_) {
    // Pages that are never touched cost address space only.
    left_ = std::max(count, block_floats);
    const size_t bytes = left_ * sizeof(float) + huge_page;
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "out of memory: ", bytes, " more bytes are needed");
    block_.reset(memory, [bytes](void* mapped) { munmap(mapped, bytes); });
    madvise(memory, bytes, MADV_HUGEPAGE);
    size_t space = bytes;
    next_ = static_cast<float*>(std::align(huge_page, left_ * sizeof(float), memory, space));
  }
  Floats floats(block_, next_);
  next_ += count;
  left_ -= count;
  return floats;
}

}  // namespace graft::simd
