// Kernels for text, signals, and images that are sampled at computed places.
#pragma once

#include "kernels.h"
#include "share.h"

namespace graft::generic::special {

void add_text_kernels(KernelTable& table);
void add_signal_kernels(KernelTable& table);
void add_sampling_kernels(KernelTable& table);
void add_region_kernels(KernelTable& table);
void add_placing_kernels(KernelTable& table);

inline void add_kernels(KernelTable& table) {
  add_text_kernels(table);
  add_signal_kernels(table);
  add_sampling_kernels(table);
  add_region_kernels(table);
  add_placing_kernels(table);
}

// An element here takes about as long as this many of those that `share` counts.
inline constexpr int64_t element_cost = 8;

}  // namespace graft::generic::special
