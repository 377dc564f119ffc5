#include "runtime/segments.h"

namespace graft {
namespace {

using Timing = Step::Timing;

bool is_small(const Type& type) {
  return type.is_static() && type.count().value() <= largest_planned_value;
}

class Divider {
 public:
  explicit Divider(Program& program) : program_(program), producers_(program.slots.size()) {}

  void divide() {
    auto next_slot = static_cast<SlotId>(program_.slots.size());
    for (const Step& step : program_.steps)
      next_slot -= static_cast<SlotId>(step.outputs.size() + (step.token != no_slot));
    for (size_t index = 0; index < program_.steps.size(); ++index) {
      Step& step = program_.steps[index];
      step.timing = timing_of(step);
      if (program_.segments.empty() || must_wait(step)) {
        program_.segments.push_back({index, index, next_slot, next_slot});
        input_places_.clear();
      }
      for (size_t i = 0; i < step.inputs.size(); ++i) read(step.inputs[i], step.needs_value(i));
      for (const SlotId control : step.controls) read(control, false);
      for (const SlotId output : step.outputs) producers_[output] = &step;
      next_slot += static_cast<SlotId>(step.outputs.size() + (step.token != no_slot));
      program_.segments.back().end_step = index + 1;
      program_.segments.back().end_slot = next_slot;
    }
    for (const SlotId result : program_.results) program_.slots[result].escapes = true;
  }

 private:
  bool is_constant(SlotId slot) const {
    const ir::Value* value = program_.slots[slot].value;
    return value && value->is_constant();
  }

  bool follows_from_shapes(SlotId slot) const {
    if (slot == no_slot) return true;
    if (is_constant(slot)) return is_small(program_.slots[slot].value->type);
    return producers_[slot] && producers_[slot]->timing == Timing::planned;
  }

  Timing timing_of(const Step& step) const {
    const ir::Node& node = *step.node;
    if (!step.executor) return Timing::regular;
    if (node.has_trait(GRAFT_TRAIT_BOUNDED | GRAFT_TRAIT_COMPUTED)) return Timing::deferred;
    const auto can_be_stored = [&](const ir::Value* output) {
      return !is_indirect(output->type.dtype()) &&
             (!node.has_trait(GRAFT_TRAIT_GROWS) || is_small(output->type));
    };
    const bool is_planned =
        node.has_trait(GRAFT_TRAIT_PURE | GRAFT_TRAIT_MAKES_DEAD | GRAFT_TRAIT_ACCEPTS_DEAD) &&
        !step.executor->has_queue() && !step.executor->has_memory() &&
        std::all_of(node.outputs.begin(), node.outputs.end(), can_be_stored) &&
        (node.has_trait(GRAFT_TRAIT_READS_SHAPES) ||
         std::all_of(step.inputs.begin(), step.inputs.end(),
                     [&](SlotId slot) { return follows_from_shapes(slot); }));
    return is_planned ? Timing::planned : Timing::regular;
  }

  bool must_wait(const Step& step) const {
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] < program_.segments.back().first_slot) continue;
      const Timing timing = producers_[step.inputs[i]]->timing;
      if (timing == Timing::deferred || (timing == Timing::regular && step.needs_value(i)))
        return true;
    }
    return false;
  }

  void read(SlotId slot, bool by_value) {
    Segment& segment = program_.segments.back();
    if (slot == no_slot || slot >= segment.first_slot || is_constant(slot)) return;
    program_.slots[slot].escapes = true;
    const auto [place, is_new] = input_places_.try_emplace(slot, segment.inputs.size());
    if (is_new) segment.inputs.push_back({slot, false});
    segment.inputs[place->second].by_value |= by_value;
  }

  Program& program_;
  std::vector<const Step*> producers_;
  std::unordered_map<SlotId, size_t> input_places_;  // In the last segment's inputs.
};

}  // namespace

void divide_into_segments(Program& program) { Divider(program).divide(); }

}  // namespace graft
