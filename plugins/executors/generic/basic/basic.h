// What the basic kernels share. They rely on the ops' shape rules to have checked the operands.
#pragma once

#include "kernels.h"

namespace graft::generic::basic {

void add_arithmetic_kernels(KernelTable& table);
void add_unary_kernels(KernelTable& table);
void add_logic_kernels(KernelTable& table);
void add_cast_kernels(KernelTable& table);
void add_movement_kernels(KernelTable& table);
void add_indexing_kernels(KernelTable& table);
void add_generating_kernels(KernelTable& table);
void add_reduction_kernels(KernelTable& table);
void add_axis_scan_kernels(KernelTable& table);
void add_list_kernels(KernelTable& table);

// A kernel whose `prepare` is spared the case that all outputs are empty.
template <class Prepare>
Kernel prepared_by(Prepare prepare) {
  return {[prepare = std::move(prepare)](const Preparation& op) {
    for (size_t i = 0; i < op.output_count(); ++i)
      if (op.output(i) && op.output(i).count() > 0) return prepare(op);
    op.run([](const Call&) {});
  }};
}

// For an op that has no attributes to read.
inline KernelEntry entry_for(void (*prepare)(const Preparation&)) {
  return {[prepare](Node) { return prepared_by(prepare); }};
}

// For an op with one integer attribute.
inline KernelEntry entry_for(void (*prepare)(const Preparation&, int64_t), const char* attribute) {
  return {[=](Node node) {
    const int64_t value = node.integer(attribute);
    return prepared_by([=](const Preparation& op) { prepare(op, value); });
  }};
}

inline size_t element_size(Tensor tensor) { return size_of(tensor.dtype()); }

// A tensor seen as [outer, length, inner] around one of its axes.
struct AroundAxis {
  AroundAxis(Ints dims, int64_t axis) {
    const size_t middle = normalize_axis(axis, dims.size());
    length = dims[middle];
    for (const int64_t size : dims.first(middle)) outer *= size;
    for (const int64_t size : dims.subspan(middle + 1)) inner *= size;
  }

  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

}  // namespace graft::generic::basic
