// The shape engine: infers each step's outputs and prepares its kernel.
#include <cstring>

#include "ir/inference.h"
#include "runtime/frame.h"
#include "runtime/plan.h"

namespace graft {

using Storage = PlannedSlot::Storage;
using Timing = Step::Timing;

namespace {

int64_t work_of(const GraftCall& call) {
  int64_t work = StopChecks::work_of_a_step;
  for (const auto operands :
       {std::span(call.inputs, call.input_count), std::span(call.outputs, call.output_count)})
    for (const GraftTensor* operand : operands)
      if (operand) work += operand->count;
  return work;
}

// Whether a deferred step's rule must see its operands, to refuse those that the kernel cannot
// take. The steps of a subgraph check their own. Nor does a list's new length count: it comes with
// each turn of a loop, and kernels check their indices against it anyway.
bool needs_check(const Frame& frame, const Step& step, bool was_checked) {
  const auto is_new = [&](SlotId slot) {
    return slot != no_slot && frame.changed[slot] &&
           outer_of(Tensor(&frame.tensors[slot]).dtype()) != DType::sequence;
  };
  return step.node->subgraphs.empty() && (!was_checked || std::ranges::any_of(step.inputs, is_new));
}

}  // namespace

void Plan::update(Frame& frame) {
  for (size_t i = 0; i < keys_.size(); ++i) {
    const auto [slot, by_value] = segment_.inputs[i];
    frame.changed[slot] = !key_fits(frame, i);
    if (!frame.changed[slot]) continue;
    const Tensor tensor(&frame.tensors[slot]);
    keys_[i].shape = tensor.raw()->shape;
    if (by_value) keys_[i].contents.assign(tensor.data(), tensor.data() + tensor.byte_size());
  }
  std::fill(frame.changed.begin() + segment_.first_slot, frame.changed.begin() + segment_.end_slot,
            0);
  const auto has_changed = [&](SlotId slot) { return slot != no_slot && frame.changed[slot]; };
  for (size_t index = segment_.first_step; index < segment_.end_step; ++index) {
    const Step& step = program_.steps[index];
    if (is_new_ || std::any_of(step.inputs.begin(), step.inputs.end(), has_changed) ||
        std::any_of(step.controls.begin(), step.controls.end(), has_changed))
      frame.traced(TraceEvent::Kind::inference, step, [&] { plan_step(frame, index); });
  }
  if (needs_storage_) assign_storage(frame);
  is_new_ = needs_storage_ = false;
}

void Plan::plan_step(Frame& frame, size_t index) {
  const Step& step = program_.steps[index];
  const bool did_launch = prepared(index).run != nullptr;
  kernels_[index - segment_.first_step].reset();
  frame.aliases.assign(step.outputs.size(), {});

  const bool dead = is_dead(frame, step);
  if (dead || step.timing == Timing::deferred) {
    if (!dead && step.node->has_trait(GRAFT_TRAIT_BOUNDED))
      reserve_bounds(frame, step);
    else if (!dead && needs_check(frame, step, did_launch))
      infer_outputs(frame, step);
    for (const SlotId output : step.outputs) {
      const auto dtype = static_cast<int32_t>(program_.slots[output].value->type.dtype());
      frame.tensors[output] = {nullptr, dtype, 0, {dead ? GRAFT_RANK_DEAD : 1, {}}};
    }
  } else {
    require(step.executor != nullptr, step.node->fault);
    const auto types = infer_outputs(frame, step);
    for (size_t i = 0; i < types.size(); ++i) {
      frame.tensors[step.outputs[i]].dtype = types[i].dtype;
      frame.set_shape(step.outputs[i], types[i].shape);
    }
  }
  const auto has_elements = [&](SlotId output) { return frame.tensors[output].count > 0; };
  if (!dead && (step.timing == Timing::deferred ||
                std::any_of(step.outputs.begin(), step.outputs.end(), has_elements)))
    prepare_kernel(frame, index);
  if (step.timing == Timing::planned) run_while_planning(frame, index);

  needs_storage_ |= did_launch != (prepared(index).run != nullptr) ||
                    prepared(index).scratch_bytes > arenas_[step.memory].scratch_bytes;
  record_outputs(frame, index, dead);
}

bool Plan::is_dead(const Frame& frame, const Step& step) const {
  if (step.node->has_trait(GRAFT_TRAIT_ACCEPTS_DEAD)) return false;
  const auto is_dead = [&](SlotId slot) {
    return slot != no_slot && Tensor(&frame.tensors[slot]).is_dead();
  };
  return std::any_of(step.inputs.begin(), step.inputs.end(), is_dead) ||
         std::any_of(step.controls.begin(), step.controls.end(), is_dead);
}

std::span<const GraftType> Plan::infer_outputs(Frame& frame, const Step& step) {
  const size_t input_count = step.inputs.size();
  frame.types.resize(std::max(frame.types.size(), input_count + step.outputs.size()));
  frame.type_pointers.assign(input_count, nullptr);
  for (size_t i = 0; i < input_count; ++i) {
    if (step.inputs[i] == no_slot) continue;
    const GraftTensor& tensor = frame.tensors[step.inputs[i]];
    const bool is_known =
        step.needs_value(i) || (tensor.data && program_.slots[step.inputs[i]].value->is_constant());
    GraftType& type = frame.types[i];
    type.dtype = tensor.dtype;
    type.shape = tensor.shape;
    type.elements.rank = GRAFT_RANK_UNKNOWN;
    type.constant = is_known && !Tensor(&tensor).is_dead() ? &tensor : nullptr;
    frame.type_pointers[i] = &type;
  }
  const auto outputs = std::span(frame.types).subspan(input_count, step.outputs.size());
  ir::infer_at_run_time(*step.node, frame.type_pointers, outputs);
  return outputs;
}

// Within a bound of reasonable size, the kernel then allocates nothing.
void Plan::reserve_bounds(Frame& frame, const Step& step) {
  constexpr int64_t largest_bound = int64_t{1} << 20;
  const auto bounds = infer_outputs(frame, step);
  for (size_t i = 0; i < bounds.size(); ++i) {
    const Type bound(bounds[i]);
    if (bound.is_static() && bound.count().value() <= largest_bound)
      frame.buffers[step.outputs[i]].reserve(bound.count().value() * size_of(bound.dtype()));
  }
}

void Plan::prepare_kernel(Frame& frame, size_t index) {
  const Step& step = program_.steps[index];
  GraftPrepared& kernel = prepared(index);
  kernel.aliases = frame.aliases.data();
  detail::check(step.kernel.prepare(step.kernel.self, &frame.calls[index], &kernel));
  kernel_of(index).work = work_of(frame.calls[index]);
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    const GraftAlias alias = frame.aliases[i];
    const Tensor output(&frame.tensors[step.outputs[i]]);
    const auto memory_of = [&](SlotId slot) { return program_.slots[slot].memory; };
    require(alias.kind == GRAFT_ALIAS_NONE ||
                memory_of(step.inputs.at(alias.input)) == memory_of(step.outputs[i]),
            "its kernel made an alias of an input in other memory");
    if (alias.kind == GRAFT_ALIAS_VIEW && !output.is_dead()) {
      const Tensor input(&frame.tensors[step.inputs.at(alias.input)]);
      require(alias.offset + output.byte_size() <= input.byte_size(),
              "its kernel made a view that reaches beyond the input");
    } else {
      require(kernel.run || output.count() == 0, "its kernel has nothing to run");
    }
  }
}

void Plan::run_while_planning(Frame& frame, size_t index) {
  const Step& step = program_.steps[index];
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    GraftTensor& output = frame.tensors[step.outputs[i]];
    const size_t bytes = Tensor(&output).byte_size();
    output.data = planned(step.outputs[i]).contents.reserve(bytes);
    if (const GraftAlias alias = frame.aliases[i]; alias.kind == GRAFT_ALIAS_VIEW && bytes > 0)
      std::memcpy(output.data,
                  Tensor(&frame.tensors[step.inputs[alias.input]]).data() + alias.offset, bytes);
  }
  if (const GraftPrepared& kernel = prepared(index); kernel.run) {
    const Buffer scratch = kernel.scratch_bytes > 0 ? Buffer(kernel.scratch_bytes) : Buffer();
    frame.calls[index].scratch = scratch.data();
    detail::check(kernel.run(kernel.self, &frame.calls[index]));
  }
  kernels_[index - segment_.first_step].reset();
}

// Notes which outputs changed, and whether that upsets their places in memory.
void Plan::record_outputs(Frame& frame, size_t index, bool dead) {
  const Step& step = program_.steps[index];
  const auto record = [&](SlotId slot, GraftAlias alias) {
    PlannedSlot& place = planned(slot);
    const GraftTensor& tensor = frame.tensors[slot];
    const bool is_resized = is_new_ || !ir::same_shape(place.tensor.shape, tensor.shape);
    frame.changed[slot] = is_resized || step.timing == Timing::planned;
    const bool is_view = alias.kind == GRAFT_ALIAS_VIEW;
    const bool adapts = (place.moves && (is_view || place.storage == Storage::owned)) ||
                        (place.storage == Storage::stored && place.tensor.data == tensor.data);
    const bool keeps_alias = alias.kind == place.alias.kind && alias.input == place.alias.input;
    const bool keeps_life = Tensor(&tensor).is_dead() == Tensor(&place.tensor).is_dead();
    const bool keeps_place = !is_resized && alias.offset == place.alias.offset &&
                             alias.kind != GRAFT_ALIAS_OVERWRITE && step.timing != Timing::planned;
    needs_storage_ |= !keeps_alias || !keeps_life || !(adapts || keeps_place);
    if (is_view) place.offset = alias.offset;
    place.tensor = tensor;
    place.alias = alias;
  };
  for (size_t i = 0; i < step.outputs.size(); ++i) record(step.outputs[i], frame.aliases[i]);
  if (step.token != no_slot) {
    const bool outputs_are_dead =
        std::all_of(step.outputs.begin(), step.outputs.end(),
                    [&](SlotId slot) { return Tensor(&frame.tensors[slot]).is_dead(); });
    frame.tensors[step.token] = {
        nullptr, 0, 0, {dead || outputs_are_dead ? GRAFT_RANK_DEAD : 0, {}}};
    record(step.token, {});
  }
}

}  // namespace graft
