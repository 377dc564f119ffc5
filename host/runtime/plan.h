// A segment made ready for one set of shapes: sizes, places in memory and prepared kernels.
#pragma once

#include "runtime/program.h"
#include "system/buffer.h"

namespace graft {

class Frame;

class PreparedKernel {
 public:
  PreparedKernel() = default;
  PreparedKernel(const PreparedKernel&) = delete;
  PreparedKernel& operator=(const PreparedKernel&) = delete;
  ~PreparedKernel() { reset(); }

  void reset() {
    if (raw.destroy) raw.destroy(raw.self);
    raw = {sizeof(GraftPrepared)};
  }

  GraftPrepared raw{sizeof(GraftPrepared)};
  int64_t work = 0;  // For StopChecks.
};

struct PlannedSlot {
  enum class Storage : uint8_t {
    none,    // Dead, a token, or allocated by its kernel.
    stored,  // Computed while planning, and kept in the plan.
    arena,   // At `offset` in the frame's arena of its memory, for as long as the segment needs it.
    owned,   // In a buffer of its own, because it outlives the segment.
    shared,  // At `offset` in the memory of `source`.
  };

  GraftTensor tensor{};
  GraftAlias alias{};  // What the kernel allows.
  Storage storage = Storage::none;
  bool moves = false;  // Its address can change from run to run.
  SlotId source = no_slot;
  size_t offset = 0;
  Buffer contents;
};

class Plan {
 public:
  Plan(const Program& program, const Segment& segment);

  // Whether it was made for the shapes and values that the segment's inputs have now.
  bool fits(const Frame& frame) const;
  // Writes its shapes into the frame.
  void activate(Frame& frame);
  // For the active plan: prepares again those steps that the inputs' changes reach. After a failure
  // the plan is unusable.
  void update(Frame& frame);
  void run(Frame& frame);

  uint64_t last_run = 0;  // For the cache.

 private:
  struct Key {
    GraftShape shape{GRAFT_RANK_UNKNOWN, {}};
    std::vector<std::byte> contents;
  };

  // What the plan needs of one memory. The scratch follows the values.
  struct Arena {
    size_t value_bytes = 0;
    size_t scratch_bytes = 0;
    std::byte* bound = nullptr;
  };

  // A result that may grow where the argument that it extends lies.
  struct Extension {
    SlotId output, argument;
    size_t result;
  };

  PlannedSlot& planned(SlotId slot) { return slots_[slot - segment_.first_slot]; }
  PreparedKernel& kernel_of(size_t step) { return kernels_[step - segment_.first_step]; }
  GraftPrepared& prepared(size_t step) { return kernel_of(step).raw; }
  bool key_fits(const Frame& frame, size_t input) const;

  // plan_shapes.cpp
  void plan_step(Frame& frame, size_t index);
  bool is_dead(const Frame& frame, const Step& step) const;
  std::span<const GraftType> infer_outputs(Frame& frame, const Step& step);
  void reserve_bounds(Frame& frame, const Step& step);
  void prepare_kernel(Frame& frame, size_t index);
  void run_while_planning(Frame& frame, size_t index);
  void record_outputs(Frame& frame, size_t index, bool dead);

  // plan_memory.cpp
  struct Lifetime;
  void assign_storage(Frame& frame);
  void share_storage(const Frame& frame, size_t index, std::vector<Lifetime>& lifetimes);
  void place_in_arena(size_t memory, const std::vector<Lifetime>& lifetimes);
  void list_launches();

  void bind(Frame& frame);
  void launch_with_care(Frame& frame, size_t index);

  const Program& program_;
  const Segment& segment_;
  std::vector<Key> keys_;
  std::vector<PlannedSlot> slots_;
  std::vector<PreparedKernel> kernels_;

  bool is_new_ = true;
  bool needs_storage_ = true;
  std::vector<uint32_t> launches_;  // The steps that have work to do.
  std::vector<SlotId> moving_;
  std::vector<Extension> extensions_;
  std::vector<Arena> arenas_;  // By memory.
  bool is_bound_ = false;
};

}  // namespace graft
