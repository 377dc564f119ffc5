// Ends a run between two kernels, once its options say so.
#pragma once

#include <graft/session.h>

namespace graft {

// Reading the clock costs as much as a small kernel. So a run checks before each large kernel, and
// after every few small ones.
class StopChecks {
 public:
  // Work is counted in elements of operands. A step of any size counts for this much more.
  static constexpr int64_t work_of_a_step = int64_t{1} << 15;

  // The options must outlive the run.
  void start(const RunOptions& options) {
    options_ = &options;
    check_token_and_deadline();
  }

  void before(int64_t work) {
    work_left_ -= work;
    if (work_left_ < 0) [[unlikely]]
      check();
  }

  // An exception's type does not survive its way through a plugin, such as the one that runs loops.
  bool has_stopped() const { return has_stopped_; }

 private:
  static constexpr int64_t work_between_checks = 32 * work_of_a_step;

  [[gnu::noinline]] void check() {
    check_token_and_deadline();
    stop_if(options_->is_interrupted && options_->is_interrupted(), "the run was interrupted");
  }

  void check_token_and_deadline() {
    work_left_ = work_between_checks;
    stop_if(options_->stop.stop_requested(), "the run was cancelled");
    stop_if(options_->deadline && std::chrono::steady_clock::now() >= *options_->deadline,
            "the run passed its deadline");
  }

  void stop_if(bool condition, const char* reason) {
    has_stopped_ |= condition;
    require(!condition, reason);
  }

  const RunOptions* options_ = nullptr;
  int64_t work_left_ = 0;
  bool has_stopped_ = false;
};

}  // namespace graft
