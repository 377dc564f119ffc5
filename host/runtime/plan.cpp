// Running a plan. plan_shapes.cpp and plan_memory.cpp make it.
#include "runtime/plan.h"

#include <cstring>

#include "ir/inference.h"
#include "runtime/frame.h"

namespace graft {

using Storage = PlannedSlot::Storage;

Plan::Plan(const Program& program, const Segment& segment)
    : program_(program),
      segment_(segment),
      keys_(segment.inputs.size()),
      slots_(segment.end_slot - segment.first_slot),
      kernels_(segment.end_step - segment.first_step),
      arenas_(program.memories.size()) {}

bool Plan::key_fits(const Frame& frame, size_t input) const {
  const GraftTensor& tensor = frame.tensors[segment_.inputs[input].slot];
  const Key& key = keys_[input];
  return ir::same_shape(key.shape, tensor.shape) &&
         (key.contents.empty() ||
          std::memcmp(key.contents.data(), tensor.data, key.contents.size()) == 0);
}

bool Plan::fits(const Frame& frame) const {
  for (size_t i = 0; i < keys_.size(); ++i)
    if (!key_fits(frame, i)) return false;
  return true;
}

void Plan::activate(Frame& frame) {
  for (SlotId slot = segment_.first_slot; slot < segment_.end_slot; ++slot) {
    frame.tensors[slot] = planned(slot).tensor;
    frame.sources[slot] = planned(slot).source;
  }
  is_bound_ = false;
}

void Plan::bind(Frame& frame) try {
  Buffer* buffer = frame.arenas(segment_);
  for (Arena& arena : arenas_) {
    std::byte* const memory = (buffer++)->reserve(arena.value_bytes + arena.scratch_bytes);
    if (memory == arena.bound) continue;
    arena.bound = memory;
    is_bound_ = false;
  }
  const auto bind_slot = [&](SlotId slot) {
    const PlannedSlot& place = planned(slot);
    GraftTensor& tensor = frame.tensors[slot];
    if (place.storage == Storage::shared) {
      tensor.data = static_cast<std::byte*>(frame.tensors[place.source].data) + place.offset;
    } else if (place.storage == Storage::arena) {
      tensor.data = arenas_[program_.slots[slot].memory].bound + place.offset;
    } else if (place.storage == Storage::owned) {
      tensor.data = nullptr;
      for (const Extension& extension : extensions_)
        if (extension.output == slot)
          tensor.data = frame.room_to_extend(extension.argument, extension.result, tensor);
      if (!tensor.data) tensor.data = frame.buffers[slot].reserve(Tensor(&tensor).byte_size());
    }
  };
  if (is_bound_) {
    for (const SlotId slot : moving_) bind_slot(slot);
    return;
  }
  for (SlotId slot = segment_.first_slot; slot < segment_.end_slot; ++slot) bind_slot(slot);
  for (const size_t step : launches_) {
    const Arena& arena = arenas_[program_.steps[step].memory];
    frame.calls[step].scratch = arena.bound + arena.value_bytes;
  }
  is_bound_ = true;
} catch (const Error& error) {
  // Memory has run out. The likeliest cause is the step that needs the most.
  const auto bytes_for = [&](size_t step) {
    size_t bytes = prepared(step).scratch_bytes;
    for (const SlotId slot : program_.steps[step].outputs)
      bytes += Tensor(&frame.tensors[slot]).byte_size();
    return bytes;
  };
  if (launches_.empty()) throw;
  fail_in(program_.steps[std::ranges::max(launches_, {}, bytes_for)], error.what());
}

void Plan::run(Frame& frame) {
  bind(frame);
  if (frame.run_state.trace || program_.uses_queues) [[unlikely]] {
    for (const size_t step : launches_) launch_with_care(frame, step);
    return;
  }
  StopChecks& stop_checks = frame.run_state.stop_checks;
  for (const size_t step : launches_) {
    const PreparedKernel& kernel = kernel_of(step);
    stop_checks.before(kernel.work);
    if (kernel.raw.run(kernel.raw.self, &frame.calls[step]) != GRAFT_OK) [[unlikely]]
      fail_in(program_.steps[step], detail::host->last_error());
  }
}

void Plan::launch_with_care(Frame& frame, size_t index) {
  const Step& step = program_.steps[index];
  const GraftPrepared& kernel = prepared(index);
  frame.run_state.stop_checks.before(kernel_of(index).work);
  if (program_.uses_queues)
    frame.in_flight.before_launch(step, frame.calls[index], kernel.scratch_bytes);
  frame.traced(TraceEvent::Kind::kernel, step, [&] {
    const auto run = [&] { detail::check(kernel.run(kernel.self, &frame.calls[index])); };
    if (!step.executor->has_queue()) return run();
    frame.run_state.queues.launch(step, frame.run_state.trace != nullptr, run);
  });
}

}  // namespace graft
