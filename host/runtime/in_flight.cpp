#include "runtime/in_flight.h"

#include "runtime/frame.h"

namespace graft {

void Queues::launch(const Step& step, bool is_traced, const std::function<void()>& enqueue) {
  last_[step.executor] = &step;
  if (!is_traced) return enqueue();
  Span& span = spans_.emplace_back(Span{&step});
  step.executor->record_time(span.start);
  enqueue();
  step.executor->record_time(span.end);
}

void Queues::wait(const OpenExecutor& executor) {
  last_.erase(&executor);
  executor.wait();
}

void Queues::drain() {
  for (const auto& [executor, step] : std::exchange(last_, {})) executor->drain();
}

void Queues::add_to_trace(std::vector<TraceEvent>& trace) {
  using std::chrono::nanoseconds;
  for (const auto& [step, start, end] : std::exchange(spans_, {})) {
    if (end == 0) continue;
    const std::chrono::steady_clock::time_point time{nanoseconds(start)};
    trace.push_back({TraceEvent::Kind::device, &step->report, time, nanoseconds(end - start), 0});
  }
}

InFlight::Access InFlight::access(const Step* step, const void* data, size_t bytes, bool writes) {
  const auto begin = reinterpret_cast<uintptr_t>(data);
  return {step, begin, begin + bytes, writes};
}

void InFlight::before_planning(const Segment& segment) {
  for (const Segment::Input& input : segment.inputs) {
    const auto is_its_future = [&](const Access& pending) {
      const Step& step = *pending.step;
      return step.timing == Step::Timing::deferred &&
             std::ranges::contains(step.outputs, input.slot);
    };
    for (const auto& [executor, pending] : accesses_) {
      const auto future = std::find_if(pending.begin(), pending.end(), is_its_future);
      if (future != pending.end()) wait_for(*future->step);
    }
    const Tensor tensor(&frame_.tensors[input.slot]);
    if (input.by_value) wait_if_racing(access(nullptr, tensor.data(), tensor.byte_size(), false));
  }
}

void InFlight::before_launch(const Step& step, const GraftCall& call, size_t scratch_bytes) {
  if (step.executor->has_memory()) return before_launch_on_device(step, call);
  const auto touch = [&](const void* data, size_t bytes, bool writes) {
    const Access next = access(&step, data, bytes, writes);
    wait_if_racing(next);
    if (step.executor->has_queue()) accesses_of(step).push_back(next);
  };
  touch(call.scratch, scratch_bytes, true);
  for (const GraftTensor* input : std::span(call.inputs, call.input_count))
    if (input) touch(input->data, Tensor(input).byte_size(), false);
  // Outputs that a kernel allocates are in buffers that nothing else has.
  if (step.timing == Step::Timing::deferred) return;
  for (const GraftTensor* output : std::span(call.outputs, call.output_count))
    touch(output->data, Tensor(output).byte_size(), true);
}

// Only a transfer touches the host's memory, and it reads its source at once.
void InFlight::before_launch_on_device(const Step& step, const GraftCall& call) {
  const bool has_queue = step.executor->has_queue();
  if (has_queue && step.timing == Step::Timing::deferred) accesses_of(step).push_back({&step});
  if (!is_transfer(*step.node)) return;
  const Tensor from(call.inputs[0]);
  if (!step.node->outputs[0]->device.empty())
    return wait_if_racing(access(nullptr, from.data(), from.byte_size(), false));
  const Access download = access(&step, call.outputs[0]->data, from.byte_size(), true);
  wait_if_racing(download);
  if (has_queue) accesses_of(step).push_back(download);
}

void InFlight::wait_if_racing(const Access& next) {
  const auto races = [&](const Access& pending) {
    return (next.writes || pending.writes) &&
           std::max(next.begin, pending.begin) < std::min(next.end, pending.end);
  };
  for (const auto& [executor, pending] : accesses_) {
    if (next.step && next.step->executor == executor) continue;  // A queue keeps its own order.
    const auto rival = std::find_if(pending.rbegin(), pending.rend(), races);
    if (rival != pending.rend()) wait_for(*rival->step);
  }
}

void InFlight::wait_for(const Step& step) {
  Queues& queues = frame_.run_state.queues;
  if (queues.is_busy(*step.executor))
    frame_.traced(TraceEvent::Kind::wait, step, [&] { queues.wait(*step.executor); });
  accesses_of(step).clear();
}

void InFlight::finish() {
  for (const auto& [executor, pending] : accesses_)
    if (!pending.empty()) wait_for(*pending.back().step);
}

}  // namespace graft
