// Lets a kernel written for NCHW and OIHW serve NHWC and HWCN.
#pragma once

#include "common/axis_order.h"
#include "common/strided.h"
#include "network/widened.h"

namespace graft::generic::network {

// A call's operands, with copies in ONNX's order standing in for the images (input 0 and output 0)
// and the filter (input 1) that have another.
class Reordered {
 public:
  Reordered(const Operands& call, AxisOrder order) : output_(call.output()) {
    for (size_t i = 0; i < call.input_count(); ++i) inputs_.push_back(call.input(i).raw());
    for (size_t i = 0; i < call.output_count(); ++i) outputs_.push_back(call.output(i).raw());
    raw_ = {sizeof(raw_), inputs_.data(), inputs_.size(), outputs_.data(), outputs_.size(), {}, 1};

    const size_t rank = output_.rank();
    if (order.taps_first())
      inputs_[1] = filter_.emplace(call.input(1), order.filter_axes(rank)).read();
    if (!order.channels_last()) return;
    inputs_[0] = x_.emplace(call.input(0), order.image_axes(rank)).read();
    outputs_[0] = &y_.emplace(output_, order.image_axes(rank)).copy;
  }
  Reordered(const Reordered&) = delete;
  Reordered& operator=(const Reordered&) = delete;

  Operands operands() const { return Operands(&raw_); }
  // Writes the stand-in to the call's own output.
  void restore_output() const {
    if (y_) y_->write();
  }

 private:
  struct StandIn {
    StandIn(Tensor tensor, const Sizes& axes)
        : original(tensor),
          place{permute(strides_of(tensor.shape()), axes)},
          bytes(tensor.byte_size()),
          copy(describe_tensor(tensor.dtype(), permute(tensor.shape(), axes), bytes.data())) {}

    const GraftTensor* read() {
      StridedCopy(Tensor(&copy).shape(), place, size_of(original.dtype()))(original.data(),
                                                                           bytes.data());
      return &copy;
    }
    void write() const {
      const Sizes box = Tensor(&copy).shape();
      StridedCopy(box, {strides_of(box)}, place, size_of(original.dtype()))(bytes.data(),
                                                                            original.data());
    }

    Tensor original;
    Strided place;  // Of the copy's elements in the original.
    std::vector<std::byte> bytes;
    GraftTensor copy;
  };

  Tensor output_;
  std::optional<StandIn> x_;
  std::optional<StandIn> filter_;
  std::optional<StandIn> y_;
  std::vector<const GraftTensor*> inputs_;
  std::vector<const GraftTensor*> outputs_;
  GraftCall raw_{};
};

// A float_kernel that sees the node's operands in ONNX's order.
template <class Body>
Kernel image_kernel(Node node, Body body) {
  return Kernel::of([order = AxisOrder(node), body = std::move(body)](const Call& call) {
    const Reordered reordered(call, order);
    run_as_float(reordered.operands(), body);
    reordered.restore_output();
  });
}

}  // namespace graft::generic::network
