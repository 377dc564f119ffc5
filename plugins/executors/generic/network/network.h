// Kernels for the layers of neural networks.
#pragma once

#include "common/window.h"
#include "kernels.h"

namespace graft::generic::network {

void add_convolutions(KernelTable& table);
void add_pools(KernelTable& table);
void add_products(KernelTable& table);
void add_einsum(KernelTable& table);
void add_normalizations(KernelTable& table);
void add_softmaxes(KernelTable& table);
void add_resize(KernelTable& table);
void add_recurrent(KernelTable& table);
void add_selections(KernelTable& table);
void add_quantization(KernelTable& table);
void add_non_max_suppression(KernelTable& table);

// Answers to `supports`, by the type of input 0.
bool takes_floats(Node node);
bool takes_reals(Node node);

// MatMul and Conv on operands of uint64, in which sums of any integers are exact.
void multiply_integers(const Operands& call);
void convolve_integers(const Window& window, int64_t groups, const Operands& call);

// A shape as [outer, size, inner] around one axis.
struct AxisSplit {
  AxisSplit(const Sizes& shape, size_t axis)
      : outer(product(shape.slice(0, axis))),
        size(shape[axis]),
        inner(product(shape.slice(axis + 1))) {}
  AxisSplit(Tensor tensor, int64_t axis)
      : AxisSplit(tensor.shape(), normalize_axis(axis, tensor.rank())) {}

  // A line runs along the axis, in steps of `inner`.
  int64_t lines() const { return outer * inner; }
  int64_t line_start(int64_t line) const { return line / inner * size * inner + line % inner; }

  int64_t outer;
  int64_t size;
  int64_t inner;
};

}  // namespace graft::generic::network
