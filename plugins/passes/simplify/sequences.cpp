#include "sequences.h"

#include <numeric>

#include "common/patterns.h"

namespace graft {
namespace {

// The node that makes the sequence in input 0, if it is an `op` that can run.
Node maker_of(Node user, std::string_view op) {
  const Node maker = user.input(0).producer(op);
  return maker && maker.fault().empty() ? maker : Node();
}

// Of SequenceAt: its position from the front, if that is known to lie in the sequence.
std::optional<int64_t> position_of(Node at) {
  const auto position = constant_integers(at.input(1));
  const Dim length = at.input(0).type().count();
  if (!position || !length.is_static()) return std::nullopt;
  const int64_t index = position->at(0) < 0 ? position->at(0) + length.value() : position->at(0);
  return index >= 0 && index < length.value() ? std::optional(index) : std::nullopt;
}

// SequenceAt(SequenceConstruct(a, b), 1)  =>  b
bool pick_item(Rewriter&, Node at) {
  const Node construct = maker_of(at, "SequenceConstruct");
  const auto index = position_of(at);
  if (!construct || !index) return false;
  Rewriter::replace(at, construct.input(*index));
  return true;
}

// SequenceAt(SplitToSequence(x, sizes), i)  =>  Slice(x), or Gather(x, i) where the axis goes
bool slice_part(Rewriter& rewriter, Node at) {
  const Node split = maker_of(at, "SplitToSequence");
  const auto index = position_of(at);
  if (!split || !index) return false;
  const Value x = split.input(0);
  const int64_t axis = split.integer("axis");
  if (!split.input(1) && !split.flag("keepdims")) {
    Rewriter::replace(at, rewriter.add("Gather", {x, rewriter.scalar(*index)}, {{"axis", axis}}));
    return true;
  }

  const auto sizes = split.input(1) ? constant_integers(split.input(1)) : std::vector<int64_t>{1};
  // With an open size, only the run can tell whether the parts add up.
  if (!sizes || !x.type().dim(axis).is_static()) return false;
  const bool is_uniform = sizes->size() == 1;
  const int64_t size = sizes->at(is_uniform ? 0 : *index);
  const int64_t start =
      is_uniform ? size * *index : std::reduce(sizes->begin(), sizes->begin() + *index);
  const auto list = [&](int64_t item) { return rewriter.list(Sizes{item}); };
  Rewriter::replace(at, rewriter.add("Slice", {x, list(start), list(start + size), list(axis)}));
  return true;
}

// ConcatFromSequence(SequenceConstruct(a, b))  =>  Concat(a, b)
bool concatenate_items(Rewriter& rewriter, Node join) {
  const Node construct = maker_of(join, "SequenceConstruct");
  if (!construct || join.flag("new_axis")) return false;
  Rewriter::replace(join,
                    rewriter.add("Concat", construct.inputs(), {{"axis", join.integer("axis")}}));
  return true;
}

}  // namespace

std::vector<Rule> sequence_rules() {
  return {{"SequenceAt", pick_item, "item of a sequence"},
          {"SequenceAt", slice_part, "part of a split"},
          {"ConcatFromSequence", concatenate_items}};
}

}  // namespace graft
