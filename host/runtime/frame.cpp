#include "runtime/frame.h"

#include <cstring>

#include "system/memory_limit.h"

namespace graft {
namespace {

constexpr size_t plans_per_segment = 16;
// Below this, copying a result costs less than allocating its buffer anew in the next run.
constexpr size_t smallest_handed_over = size_t{64} << 10;

}  // namespace

void fail_in(const Step& step, std::string_view message) {
  fail(step.node->describe(), ": ", message);
}

Frame::Frame(const Program& program, RunState& run_state, size_t depth)
    : run_state(run_state),
      tensors(program.slots.size()),
      sources(program.slots.size(), no_slot),
      changed(program.slots.size()),
      program_(program),
      depth_(depth),
      plans_(program.segments.size()),
      subframes_(program.steps.size()),
      destinations_(program.results.size()) {
  buffers.reserve(tensors.size());
  for (SlotId slot = 0; slot < std::ssize(tensors); ++slot) {
    tensors[slot] = *program.slots[slot].constant.view().raw();
    buffers.emplace_back(device_of(slot));
  }
  for (size_t i = 0; i < (program.uses_queues ? program.segments.size() : 1); ++i)
    for (const DeviceMemory* device : program.memories) arenas_.emplace_back(device);
  for (size_t i = 0; i < destinations_.size(); ++i)
    destinations_[i].spare = Buffer(device_of(program.results[i]));
  for (const Step& step : program.steps)
    for (const auto* slots : {&step.inputs, &step.outputs})
      for (const SlotId slot : *slots)
        operands_.push_back(slot == no_slot ? nullptr : &tensors[slot]);

  const GraftTensor* const* next = operands_.data();
  calls.reserve(program.steps.size());
  for (const Step& step : program.steps) {
    const GraftCall call{
        sizeof(GraftCall),   next,    step.inputs.size(),       next + step.inputs.size(),
        step.outputs.size(), nullptr, run_state.threads.count()};
    subframes_[calls.size()].resize(step.subprograms.size());
    calls.push_back({call, this, calls.size()});
    next += step.inputs.size() + step.outputs.size();
  }
}

void Frame::run(const GraftTensor* const* arguments) {
  run_state.stop_checks.before(StopChecks::work_of_a_step);  // A loop's body may have no kernel.
  for (size_t i = 0; i < program_.argument_count; ++i) tensors[i] = *arguments[i];
  if (program_.uses_queues) return run_with_queues();
  for (size_t i = 0; i < plans_.size(); ++i) run_segment(i);
}

void Frame::run_segment(size_t index) {
  const auto& plans = plans_[index].plans;
  if (plans.empty() || !plans.front()->fits(*this)) replan(program_.segments[index], plans_[index]);
  plans.front()->last_run = run_state.number;
  plans.front()->run(*this);
}

void Frame::run_with_queues() {
  try {
    for (size_t i = 0; i < plans_.size(); ++i) {
      in_flight.before_planning(program_.segments[i]);
      run_segment(i);
    }
    in_flight.finish();
  } catch (...) {
    run_state.queues.drain();
    throw;
  }
}

void Frame::finish_queues() {
  while (const Step* step = run_state.queues.busy_with()) in_flight.wait_for(*step);
  if (run_state.trace) run_state.queues.add_to_trace(*run_state.trace);
}

bool Frame::has_missed_before(const Segment& segment, PlanCache& cache) const {
  size_t hash = 0;
  for (const Segment::Input& input : segment.inputs)
    for (const int64_t size : detail::dims_of(tensors[input.slot].shape))
      hash = hash * 1'000'003 + static_cast<size_t>(size);
  if (std::ranges::contains(cache.missed, hash)) return true;
  if (cache.missed.size() == 2 * plans_per_segment) cache.missed.erase(cache.missed.begin());
  cache.missed.push_back(hash);
  return false;
}

void Frame::replan(const Segment& segment, PlanCache& cache) {
  auto& plans = cache.plans;
  // Within one run, as in a loop, shapes tend to change for good: the plan then follows them.
  const bool follows = !plans.empty() && plans.front()->last_run == run_state.number;
  if (!follows) {
    auto chosen = std::ranges::find_if(plans, [&](const auto& plan) { return plan->fits(*this); });
    const bool is_ready = chosen != plans.end();
    if (!is_ready) {
      const bool is_draft = !has_missed_before(segment, cache) && !plans.empty();
      if (is_draft) chosen = std::ranges::find(plans, cache.draft, &std::unique_ptr<Plan>::get);
      if (chosen == plans.end()) {
        if (plans.size() < plans_per_segment)
          plans.push_back(std::make_unique<Plan>(program_, segment));
        chosen = plans.end() - 1;
      }
      if (is_draft) cache.draft = chosen->get();
    }
    std::rotate(plans.begin(), chosen, chosen + 1);
    plans.front()->activate(*this);
    if (is_ready) return;
  }
  plans.front()->update(*this);
}

void Frame::set_shape(SlotId slot, const GraftShape& shape) {
  GraftTensor& tensor = tensors[slot];
  tensor.shape = shape;
  tensor.count = 0;
  if (shape.rank == GRAFT_RANK_DEAD) return;
  const Shape dims = detail::from_abi(shape);
  const auto is_size = [](Dim dim) { return dim.is_static() && dim.raw() >= 0; };
  require(shape.rank >= 0 && std::ranges::all_of(dims, is_size),
          "the shape of an output is still unknown");
  tensor.count = product(dims).value();
  if (const Slot& declared = program_.slots[slot]; declared.layout)
    detail::check(declared.layout->stored_count(
        declared.layout->part.self, declared.value->format.c_str(), &shape, &tensor.count));
  // Kernels make tables in proportion to their outputs, before those are allocated.
  if (const size_t bytes = checked_byte_size(tensor); !device_of(slot)) refuse_hopeless(bytes);
}

void Frame::allocate_output(size_t step, size_t output, const GraftShape& shape, bool keep) {
  require(program_.steps[step].timing == Step::Timing::deferred,
          "only the kernel of a bounded or computed op allocates its outputs");
  const SlotId slot = program_.steps[step].outputs.at(output);
  const Tensor tensor(&tensors[slot]);
  const size_t before = keep ? std::min(tensor.byte_size(), buffers[slot].capacity()) : 0;
  set_shape(slot, shape);
  tensors[slot].data = buffers[slot].reserve(tensor.byte_size(), before);
}

void Frame::copy_to_output(size_t step, size_t output, Tensor from) {
  const SlotId slot = program_.steps[step].outputs.at(output);
  const Tensor to(&tensors[slot]);
  require(from.byte_size() == to.byte_size(), "its kernel copied a tensor of another size");
  copy_within(device_of(slot), to.data(), from.data(), to.byte_size());
}

void Frame::run_subgraph(size_t step_index, size_t subgraph, const GraftTensor* const* arguments,
                         const int32_t* into, const GraftTensor** results) {
  const Step& step = program_.steps[step_index];
  auto& subframe = subframes_[step_index].at(subgraph);
  if (!subframe)
    subframe = std::make_unique<Frame>(step.subprograms[subgraph], run_state, depth_ + 1);
  Frame& inner = *subframe;
  const size_t count = inner.destinations_.size();
  for (size_t i = 0; i < count; ++i) {
    require(into[i] < 0 || step.timing == Step::Timing::deferred,
            "only a bounded or computed op can receive a subgraph's results");
    inner.destinations_[i].buffer = into[i] < 0 ? nullptr : &buffers[step.outputs.at(into[i])];
  }
  inner.run(arguments);
  inner.gather_results();

  for (size_t i = 0; i < count; ++i) {
    results[i] = &inner.tensors[inner.program_.results[i]];
    const Destination& destination = inner.destinations_[i];
    if (!destination.buffer) continue;
    if (destination.filled) destination.buffer->swap(*destination.filled);
    GraftTensor& output = tensors[step.outputs[into[i]]] = *results[i];
    output.data = destination.buffer->data();
    results[i] = &output;
  }
}

// Gives each result that has a destination a buffer of its own. All copies come before any swap,
// because a result may be a view of another destination.
void Frame::gather_results() {
  for (size_t i = 0; i < destinations_.size(); ++i) {
    Destination& destination = destinations_[i];
    const Tensor result(&tensors[program_.results[i]]);
    require(!result.is_dead(), "result ", i, " of a subgraph is dead");
    destination.filled = nullptr;
    if (!destination.buffer || (result.data() && result.data() == destination.buffer->data()))
      continue;
    Buffer* holder = buffer_holding(program_.results[i]);
    const auto takes_it = [&](const Destination& other) { return other.filled == holder; };
    if (!holder || std::any_of(destinations_.begin(), destinations_.begin() + i, takes_it)) {
      holder = &destination.spare;
      holder->assign(result.data(), result.byte_size());
    }
    destination.filled = holder;
  }
}

Buffer* Frame::buffer_holding(SlotId slot) {
  const void* data = tensors[slot].data;
  while (sources[slot] != no_slot) slot = sources[slot];
  return data && buffers[slot].data() == data ? &buffers[slot] : nullptr;
}

void* Frame::room_to_extend(SlotId argument, size_t result, const GraftTensor& grown) const {
  const Buffer* buffer = destinations_[result].buffer;
  const bool has_room = buffer && buffer->data() == tensors[argument].data &&
                        buffer->capacity() >= Tensor(&grown).byte_size();
  if (!has_room) return nullptr;
  buffer->mark_in_use(Tensor(&grown).byte_size());
  return buffer->data();
}

Array Frame::take_result(size_t index) {
  const Tensor result(&tensors[program_.results[index]]);
  Buffer* holder = buffer_holding(program_.results[index]);
  if (!holder || result.byte_size() < smallest_handed_over || is_indirect(result.dtype()))
    return Array(*result.raw());
  auto& loan = loans_[index];
  if (!loan) loan = std::make_shared<Loan>();
  loan->home = holder;
  const auto give_back = [weak = std::weak_ptr(loan)](Buffer* lent) {
    const std::unique_ptr<Buffer> owned(lent);
    if (const auto open = weak.lock()) {
      const std::lock_guard lock(open->mutex);
      std::swap(open->returned, *owned);
    }
  };
  return {*result.raw(), std::shared_ptr<Buffer>(new Buffer(std::move(*holder)), give_back)};
}

void Frame::take_back_results() {
  for (const auto& [index, loan] : loans_) {
    const std::lock_guard lock(loan->mutex);
    if (!loan->home->data()) std::swap(*loan->home, loan->returned);
  }
}

}  // namespace graft
