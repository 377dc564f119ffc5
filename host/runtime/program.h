// One graph, compiled: kernels in order, over numbered slots. Concurrent runs share it.
#pragma once

#include <graft/session.h>

#include "runtime/executors.h"
#include "runtime/threads.h"

namespace graft {

using SlotId = int32_t;
inline constexpr SlotId no_slot = -1;

// For the ABI's masks of inputs.
constexpr bool has_bit(uint64_t mask, size_t bit) { return bit < 64 && (mask >> bit & 1) != 0; }

// Where a run keeps one value.
struct Slot {
  const ir::Value* value = nullptr;
  const GraftLayout* layout = nullptr;
  size_t memory = 0;  // Among the program's.
  Array constant;
  bool escapes = false;  // A later segment or the caller reads it.
};

struct Program;

struct Step {
  enum class Timing : uint8_t {
    planned,   // Its results follow from shapes, so it runs while the plan is made.
    regular,   // Its shapes are planned, and it runs every time.
    deferred,  // Its kernel finds the shapes.
  };

  ir::Node* node = nullptr;
  const OpenExecutor* executor = nullptr;  // Null for a faulty node, which fails if it is reached.
  GraftKernel kernel{};
  std::shared_ptr<void> kernel_owner;
  Timing timing = Timing::regular;
  size_t memory = 0;  // That of its scratch.
  std::vector<SlotId> inputs;
  std::vector<SlotId> controls;  // The tokens of its control inputs.
  std::vector<SlotId> outputs;
  SlotId token = no_slot;     // Dead when the step is; only for a step that others wait for.
  uint64_t value_inputs = 0;  // Those whose contents planning reads.
  std::vector<Program> subprograms;
  NodeReport report;

  bool needs_value(size_t input) const {
    if (timing == Timing::planned) return !node->has_trait(GRAFT_TRAIT_READS_SHAPES);
    return has_bit(value_inputs, input);
  }
};

// A stretch of steps that can be planned before any of them runs.
struct Segment {
  struct Input {
    SlotId slot;
    bool by_value;  // The plan depends on its contents, besides its shape.
  };

  size_t first_step = 0, end_step = 0;
  SlotId first_slot = 0, end_slot = 0;  // Those that its steps write.
  std::vector<Input> inputs;
};

struct Program {
  std::vector<Slot> slots;  // The arguments come first.
  std::vector<Step> steps;
  std::vector<Segment> segments;
  std::vector<const DeviceMemory*> memories{nullptr};  // The host's comes first.
  size_t argument_count = 0;
  std::vector<SlotId> results;
  bool uses_queues = false;
};

// Takes over the constants: afterwards the graph only has those that shape rules read.
Program compile_program(ir::Graph& graph, const Executors& executors, const Threads& threads);

// Fails if the model has ops that no plugin defines, or a fault that every run would reach.
void check_runnable(const ir::Model& model);

NodeReport report_of(const ir::Node& node, const OpenExecutor* executor);

}  // namespace graft
