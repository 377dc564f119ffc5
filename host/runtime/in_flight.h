// The kernels that a frame has put on executors' queues, and the host's memory that they may still
// touch. The host waits for a queue only when other work needs some of that memory.
#pragma once

#include <deque>

#include "runtime/program.h"

namespace graft {

class Frame;

// The queues that one run has work on, in any of its frames.
class Queues {
 public:
  // `enqueue` is the step's kernel.
  void launch(const Step& step, bool is_traced, const std::function<void()>& enqueue);
  // The last step on some queue that has not been waited for since; null if there is none.
  const Step* busy_with() const { return last_.empty() ? nullptr : last_.begin()->second; }
  bool is_busy(const OpenExecutor& executor) const { return last_.contains(&executor); }
  void wait(const OpenExecutor& executor);
  // After a failure, so that no kernel outlives its buffers. Further errors are dropped.
  void drain();
  // When none is busy.
  void add_to_trace(std::vector<TraceEvent>& trace);

 private:
  struct Span {
    const Step* step;
    int64_t start = 0, end = 0;
  };

  std::map<const OpenExecutor*, const Step*> last_;
  std::deque<Span> spans_;  // Executors write to them later.
};

class InFlight {
 public:
  explicit InFlight(Frame& frame) : frame_(frame) {}

  // Waits for the shapes and values that planning the segment reads.
  void before_planning(const Segment& segment);
  // Waits for other queues' work that the kernel would race with, and notes its own.
  void before_launch(const Step& step, const GraftCall& call, size_t scratch_bytes);
  // Work that stays within a device's memory goes on: a loop's iterations follow without a wait.
  void finish();
  void wait_for(const Step& step);

 private:
  struct Access {
    const Step* step;
    uintptr_t begin, end;
    bool writes;
  };

  static Access access(const Step* step, const void* data, size_t bytes, bool writes);
  void before_launch_on_device(const Step& step, const GraftCall& call);
  void wait_if_racing(const Access& next);
  std::vector<Access>& accesses_of(const Step& step) { return accesses_[step.executor]; }

  Frame& frame_;
  std::map<const OpenExecutor*, std::vector<Access>> accesses_;  // By queue, oldest first.
};

}  // namespace graft
