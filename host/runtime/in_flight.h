// The kernels that a frame has put on executors' queues, and the memory that they may still touch.
// The host waits for a queue only when other work needs some of that memory.
#pragma once

#include "runtime/program.h"

namespace graft {

class Frame;

class InFlight {
 public:
  explicit InFlight(Frame& frame) : frame_(frame) {}

  // Waits for the shapes and values that planning the segment reads.
  void before_planning(const Segment& segment);
  // Waits for other queues' work that the kernel would race with, and notes its own.
  void before_launch(const Step& step, const GraftCall& call, size_t scratch_bytes);
  void finish();
  // After a failure, so that no kernel outlives its buffers. Further errors are dropped.
  void abandon();

 private:
  struct Access {
    const Step* step;
    uintptr_t begin, end;
    bool writes;
  };

  static Access access(const Step* step, const void* data, size_t bytes, bool writes);
  void wait_if_racing(const Access& next);
  void wait_for(const Step& step);
  std::vector<Access>& accesses_of(const Step& step) { return accesses_[step.executor]; }

  Frame& frame_;
  std::map<const OpenExecutor*, std::vector<Access>> accesses_;  // By queue, oldest first.
};

}  // namespace graft
