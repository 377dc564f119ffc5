// What a thread is doing, for the status line of a long command.
#pragma once

#include <atomic>
#include <string>

namespace graft {

// Names the work done in its lifetime, such as "timing". They nest.
class Progress {
 public:
  // `total` is the number of steps, or 0 if that is not known.
  explicit Progress(std::string text, size_t total = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void begin_step() { step_.store(step_ + 1, std::memory_order_relaxed); }

  // On other threads a Progress does nothing.
  static void follow_this_thread();
  // For any thread: `testing 3 of 20 > pass "cse"`, or empty if there is no work.
  static std::string summary();

 private:
  std::string text_;
  size_t total_;
  std::atomic<size_t> step_ = 0;
};

}  // namespace graft
