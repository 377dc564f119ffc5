// The memory planner: views and overwrites share storage, and the rest is packed into an arena.
#include <queue>

#include "runtime/frame.h"
#include "runtime/plan.h"

namespace graft {

using Storage = PlannedSlot::Storage;
using Timing = Step::Timing;

namespace {

// The free parts of an arena that has no end.
class Gaps {
 public:
  // First fit: the lowest addresses are reused soonest, and stay cached.
  size_t take(size_t bytes) {
    const auto fits = [&](const Gap& gap) { return gap.end - gap.begin >= bytes; };
    const auto gap = std::find_if(gaps_.begin(), gaps_.end(), fits);
    require(gap != gaps_.end(), "the tensors of one run are too large");
    const size_t offset = std::exchange(gap->begin, gap->begin + bytes);
    if (gap->begin == gap->end) gaps_.erase(gap);
    return offset;
  }

  void give_back(size_t offset, size_t bytes) {
    auto gap = std::ranges::lower_bound(gaps_, offset, {}, &Gap::end);
    if (gap == gaps_.end() || gap->begin > offset + bytes) {
      gaps_.insert(gap, {offset, offset + bytes});
    } else if (gap->end != offset) {
      gap->begin = offset;
    } else {
      gap->end += bytes;
      if (const auto next = gap + 1; next != gaps_.end() && next->begin == gap->end) {
        gap->end = next->end;
        gaps_.erase(next);
      }
    }
  }

 private:
  struct Gap {
    size_t begin, end;
  };

  std::vector<Gap> gaps_{{0, size_t{1} << 62}};  // By address; none touches another.
};

}  // namespace

struct Plan::Lifetime {
  SlotId root =
      no_slot;       // The slot whose storage it is in; none if the segment did not allocate it.
  size_t first = 0;  // Steps.
  size_t last = 0;   // For a root, the last use of anything in it.
  bool escapes = false;  // Likewise.
};

void Plan::assign_storage(Frame& frame) {
  std::vector<Lifetime> lifetimes(slots_.size());
  const auto lifetime = [&](SlotId slot) -> Lifetime& {
    return lifetimes[slot - segment_.first_slot];
  };
  // Backwards, so that a view passes its lifetime on to what it views.
  for (size_t index = segment_.end_step; index-- > segment_.first_step;) {
    const Step& step = program_.steps[index];
    for (const SlotId output : step.outputs) {
      Lifetime& own = lifetime(output);
      const PlannedSlot& place = planned(output);
      own = {no_slot, index, std::max(own.last, index),
             own.escapes || program_.slots[output].escapes};
      if (place.alias.kind != GRAFT_ALIAS_VIEW || Tensor(&place.tensor).is_dead()) continue;
      if (const SlotId source = step.inputs[place.alias.input]; source >= segment_.first_slot) {
        lifetime(source).last = std::max(lifetime(source).last, own.last);
        lifetime(source).escapes |= own.escapes;
      }
    }
    for (const SlotId input : step.inputs)
      if (input >= segment_.first_slot && prepared(index).run)
        lifetime(input).last = std::max(lifetime(input).last, index);
  }
  extensions_.clear();
  for (size_t index = segment_.first_step; index < segment_.end_step; ++index)
    share_storage(frame, index, lifetimes);
  for (size_t memory = 0; memory < arenas_.size(); ++memory) place_in_arena(memory, lifetimes);

  moving_.clear();
  for (SlotId slot = segment_.first_slot; slot < segment_.end_slot; ++slot) {
    PlannedSlot& place = planned(slot);
    place.moves = place.storage == Storage::owned ||
                  (place.storage == Storage::shared &&
                   (place.source < segment_.first_slot || planned(place.source).moves));
    if (place.moves) moving_.push_back(slot);
    frame.sources[slot] = place.source;
  }
  list_launches();
  is_bound_ = false;
}

void Plan::share_storage(const Frame& frame, size_t index, std::vector<Lifetime>& lifetimes) {
  const Step& step = program_.steps[index];
  const auto lifetime = [&](SlotId slot) -> Lifetime& {
    return lifetimes[slot - segment_.first_slot];
  };
  const auto root_of = [&](SlotId slot) {
    return slot >= segment_.first_slot ? lifetime(slot).root : no_slot;
  };
  const auto can_overwrite = [&](SlotId input, SlotId output) {
    const SlotId root = root_of(input);
    const auto overlaps = [&](SlotId other) { return other != input && root_of(other) == root; };
    return root != no_slot && lifetime(root).last == index && !lifetime(root).escapes &&
           Tensor(&frame.tensors[input]).byte_size() ==
               Tensor(&frame.tensors[output]).byte_size() &&
           std::none_of(step.inputs.begin(), step.inputs.end(), overlaps) &&
           std::none_of(step.outputs.begin(), step.outputs.end(), overlaps);
  };

  for (const SlotId output : step.outputs) {
    PlannedSlot& place = planned(output);
    const GraftAlias alias = place.alias;
    const SlotId input = alias.kind == GRAFT_ALIAS_NONE ? no_slot : step.inputs[alias.input];
    place.source = no_slot;
    place.offset = 0;
    if (Tensor(&place.tensor).is_dead() || step.timing == Timing::deferred) {
      place.storage = Storage::none;
    } else if (step.timing == Timing::planned) {
      place.storage = Storage::stored;
    } else if (alias.kind == GRAFT_ALIAS_VIEW ||
               (alias.kind == GRAFT_ALIAS_OVERWRITE && can_overwrite(input, output))) {
      place.storage = Storage::shared;
      place.source = input;
      place.offset = alias.offset;
      if (const SlotId root = lifetime(output).root = root_of(input); root != no_slot) {
        lifetime(root).last = std::max(lifetime(root).last, lifetime(output).last);
        lifetime(root).escapes |= lifetime(output).escapes;
      }
    } else {
      place.storage = Storage::arena;
      lifetime(output).root = output;
      if (alias.kind != GRAFT_ALIAS_EXTEND || static_cast<size_t>(input) >= program_.argument_count)
        continue;
      const auto& results = program_.results;
      const auto result = std::find(results.begin(), results.end(), output);
      if (result != results.end())
        extensions_.push_back({output, input, static_cast<size_t>(result - results.begin())});
    }
  }
}

// In the order of the steps.
void Plan::place_in_arena(size_t memory, const std::vector<Lifetime>& lifetimes) {
  Gaps gaps;
  using Block = std::array<size_t, 3>;  // Its last step, offset and size.
  std::priority_queue<Block, std::vector<Block>, std::greater<>> live;
  Arena& arena = arenas_[memory] = {};
  for (size_t i = 0; i < slots_.size(); ++i) {
    PlannedSlot& place = slots_[i];
    const Lifetime& lifetime = lifetimes[i];
    if (place.storage != Storage::arena || program_.slots[segment_.first_slot + i].memory != memory)
      continue;
    // In an arena, a kernel that overruns a tensor would hit its neighbour, and go unseen.
    if (lifetime.escapes || (checks_addresses && !program_.uses_queues)) {
      place.storage = Storage::owned;
      continue;
    }
    for (; !live.empty() && live.top()[0] < lifetime.first; live.pop())
      gaps.give_back(live.top()[1], live.top()[2]);
    const size_t bytes = aligned_size(Tensor(&place.tensor).byte_size());
    if (bytes == 0) continue;
    place.offset = gaps.take(bytes);
    live.push({lifetime.last, place.offset, bytes});
    arena.value_bytes = std::max(arena.value_bytes, place.offset + bytes);
  }
}

void Plan::list_launches() {
  launches_.clear();
  for (size_t index = segment_.first_step; index < segment_.end_step; ++index) {
    if (!prepared(index).run) continue;
    launches_.push_back(static_cast<uint32_t>(index));
    size_t& scratch_bytes = arenas_[program_.steps[index].memory].scratch_bytes;
    scratch_bytes = std::max(scratch_bytes, prepared(index).scratch_bytes);
  }
}

}  // namespace graft
