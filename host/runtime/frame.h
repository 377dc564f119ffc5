// All that changes while a program runs. A frame serves one run at a time, and keeps its plans and
// buffers for the next.
#pragma once

#include <mutex>

#include "runtime/in_flight.h"
#include "runtime/plan.h"
#include "runtime/stop_checks.h"
#include "runtime/threads.h"

namespace graft {

// What the frames of one run share.
struct RunState {
  const Threads& threads;
  std::vector<TraceEvent>* trace = nullptr;
  StopChecks stop_checks;
  uint64_t number = 0;
  std::vector<Buffer> lasting_memory;
  Queues queues;
};

// A GraftCall as the host hands it out.
struct StepCall : GraftCall {
  Frame* frame;
  size_t step;
};

[[noreturn]] void fail_in(const Step& step, std::string_view message);

class Frame {
 public:
  Frame(const Program& program, RunState& run_state, size_t depth = 0);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  // Takes one tensor for each of the program's arguments.
  void run(const GraftTensor* const* arguments);
  // After a run: a result that stays valid, and that later runs do not change.
  Array take_result(size_t index);
  // Before a run: reuses the memory of results that their owners have let go. Fresh pages would
  // cost more than filling them.
  void take_back_results();

  // The host's side of a kernel's calls.
  void allocate_output(size_t step, size_t output, const GraftShape& shape, bool keep);
  void copy_to_output(size_t step, size_t output, Tensor from);
  void run_subgraph(size_t step, size_t subgraph, const GraftTensor* const* arguments,
                    const int32_t* into, const GraftTensor** results);

  // After a run of the model's own program: waits for all that it and its subgraphs enqueued.
  void finish_queues();

  // The rest is for plans.

  // One for each memory.
  Buffer* arenas(const Segment& segment) {
    if (!program_.uses_queues) return arenas_.data();
    return &arenas_[(&segment - program_.segments.data()) * program_.memories.size()];
  }
  void set_shape(SlotId slot, const GraftShape& shape);
  // Where `argument` lies, if that is the buffer named for `result` and `grown` fits in it.
  void* room_to_extend(SlotId argument, size_t result, const GraftTensor& grown) const;

  // Names the node in any error, and records the time if the run is traced.
  template <class Action>
  void traced(TraceEvent::Kind kind, const Step& step, const Action& action) {
    using Clock = std::chrono::steady_clock;
    auto* const trace = run_state.trace;
    const auto start = trace ? Clock::now() : Clock::time_point();
    try {
      action();
    } catch (const Error& error) {
      fail_in(step, error.what());
    }
    if (trace) trace->push_back({kind, &step.report, start, Clock::now() - start, depth_});
  }

  RunState& run_state;
  std::vector<StepCall> calls;  // By step.
  InFlight in_flight{*this};
  // By slot:
  std::vector<GraftTensor> tensors;
  std::vector<Buffer> buffers;
  std::vector<SlotId> sources;
  std::vector<uint8_t> changed;
  // Working space for planning:
  std::vector<GraftType> types;
  std::vector<const GraftType*> type_pointers;
  std::vector<GraftAlias> aliases;

 private:
  struct PlanCache {
    std::vector<std::unique_ptr<Plan>> plans;  // The active one first, then by their last use.
    // Shapes that come for the first time take turns in one plan, which stays in the CPU's cache.
    const Plan* draft = nullptr;
    std::vector<size_t> missed;  // Hashes of the latest shapes that found no plan.
  };
  struct Destination {
    Buffer* buffer = nullptr;  // The caller's.
    Buffer* filled = nullptr;  // Ours, to swap with it.
    Buffer spare;
  };

  // One for each large result. Any thread may return its memory.
  struct Loan {
    std::mutex mutex;
    Buffer returned;
    Buffer* home = nullptr;
  };

  const DeviceMemory* device_of(SlotId slot) const {
    return program_.memories[program_.slots[slot].memory];
  }
  void run_segment(size_t index);
  void run_with_queues();
  bool has_missed_before(const Segment& segment, PlanCache& cache) const;
  void replan(const Segment& segment, PlanCache& cache);
  Buffer* buffer_holding(SlotId slot);
  void gather_results();

  const Program& program_;
  size_t depth_;
  std::vector<Buffer> arenas_;  // Segments share them, unless a queue lets their kernels overlap.
  std::vector<const GraftTensor*> operands_;
  std::vector<PlanCache> plans_;                                // By segment.
  std::vector<std::vector<std::unique_ptr<Frame>>> subframes_;  // By step, made on first use.
  std::vector<Destination> destinations_;                       // By result.
  std::map<size_t, std::shared_ptr<Loan>> loans_;               // By result.
};

}  // namespace graft
