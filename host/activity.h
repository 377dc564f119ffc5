// What the process is busy with, kept where another process can read it after a crash.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

namespace graft {

struct ActivityBoard {
  std::atomic<uint64_t> changes;
  std::array<char, 512> text;  // Empty while there is no activity.
};

// Names the work done in its lifetime, such as `pass "cse"`. Activities nest.
class Activity {
 public:
  explicit Activity(const std::string& text);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

  // For the calling thread. Without a board, activities do nothing.
  static void post_on(ActivityBoard& board);

 private:
  std::string outer_;
};

}  // namespace graft
