// The items of lists, sequences and optionals. An item's bytes are copied once, into memory that
// lasts the run, and never change; a new list copies only the descriptions of the items it keeps.
#pragma once

#include "basic/basic.h"

namespace graft::generic::basic {

using Items = std::span<GraftTensor>;

inline Items items_of(Tensor list) {
  return {list.data<GraftTensor>(), static_cast<size_t>(list.count())};
}

// The tensor in memory that lasts the run; zeros if it has no data.
GraftTensor lasting(const Call& call, GraftTensor tensor);

// The output is the list in input 0 and then input 1.
void prepare_push(const Preparation& op);

inline KernelEntry unprepared(void (*body)(const Call&)) {
  return {[body](Node) { return Kernel::of(body); }};
}

void add_sequence_kernels(KernelTable& table);

}  // namespace graft::generic::basic
