#pragma once

#include <graft/tensor.h>

#include "common/strided.h"

namespace graft::generic::network {

// Calls `update(element of target, element of operand)`, with the operand broadcast to the target.
template <class T, class Update>
void update_with_broadcast(Tensor target, Tensor operand, const Update& update) {
  const StridedWalk<2> walk(target.shape(), {strides_of(target.shape()),
                                             broadcast_strides(operand.dims(), target.rank())});
  walk.for_each_row([&](const auto& offsets) {
    for (int64_t i = 0; i < walk.row_length(); ++i)
      update(target.data<T>()[offsets[0] + i], operand.data<T>()[offsets[1] + i * walk.step(1)]);
  });
}

}  // namespace graft::generic::network
