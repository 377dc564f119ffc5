// What the process is busy with, kept where another process can read it after a crash.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "messages/progress.h"

namespace graft {

struct ActivityBoard {
  std::atomic<uint64_t> changes;
  std::array<char, 512> text;  // Empty while there is no activity.
};

// A Progress that runs a plugin's code, which may crash or hang, such as `pass "cse"`.
class Activity {
 public:
  explicit Activity(const std::string& text);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

  // For the calling thread. Without a board, activities are not posted.
  static void post_on(ActivityBoard& board);

 private:
  Progress progress_;
  std::string outer_;
};

}  // namespace graft
