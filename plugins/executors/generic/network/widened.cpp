#include "network/widened.h"

#include "common/convert.h"

namespace graft::generic::network {
namespace {

void convert_all(Tensor from, Tensor to) {
  if (from.raw() == to.raw()) return;
  Converter(from.dtype(), to.dtype())(from.data(), 1, to.data(), from.count());
}

}  // namespace

Widened::Widened(const Operands& call, DType working)
    : call_(call), working_(working), inputs_(call.input_count()), outputs_(call.output_count()) {
  stand_ins_.reserve(inputs_.size() + outputs_.size());  // They must stay in place.
  for (size_t i = 0; i < inputs_.size(); ++i) {
    inputs_[i] = stand_in(call.input(i));
    convert_all(call.input(i), Tensor(inputs_[i]));
  }
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = stand_in(call.output(i));
  raw_ = {sizeof(raw_), inputs_.data(), inputs_.size(), outputs_.data(), outputs_.size(), {}, 1};
}

const GraftTensor* Widened::stand_in(Tensor tensor) {
  if (!tensor || tensor.dtype() == working_) return tensor.raw();
  if (!is_float(tensor.dtype()) && tensor.dtype() != call_.input(0).dtype()) return tensor.raw();
  const auto& buffer = buffers_.emplace_back(tensor.count() * size_of(working_));
  return &stand_ins_.emplace_back(describe_tensor(working_, tensor.shape(), buffer.data()));
}

void Widened::narrow_outputs() const {
  for (size_t i = 0; i < outputs_.size(); ++i) convert_all(Tensor(outputs_[i]), call_.output(i));
}

}  // namespace graft::generic::network
