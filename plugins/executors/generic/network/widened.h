// Lets a kernel written for a few working types serve all the others.
#pragma once

#include <graft/kernel.h>

namespace graft::generic::network {

// A call's operands, with copies in the working type standing in for the floats, and for those of
// input 0's type, that have another.
class Widened {
 public:
  Widened(const Operands& call, DType working);
  Widened(const Widened&) = delete;
  Widened& operator=(const Widened&) = delete;

  Operands operands() const { return Operands(&raw_); }
  // Writes the stand-ins to the call's own outputs.
  void narrow_outputs() const;

 private:
  const GraftTensor* stand_in(Tensor tensor);

  Operands call_;
  DType working_;
  std::vector<std::vector<std::byte>> buffers_;
  std::vector<GraftTensor> stand_ins_;
  std::vector<const GraftTensor*> inputs_;
  std::vector<const GraftTensor*> outputs_;
  GraftCall raw_{};
};

// Calls `body(T{}, operands)`.
template <class T, class Body>
void run_as(const Operands& call, const Body& body) {
  const Widened widened(call, dtype_of<T>);
  body(T{}, widened.operands());
  widened.narrow_outputs();
}

// In float where that holds every value of input 0, and otherwise in double.
template <class Body>
void run_as_float(const Operands& call, const Body& body) {
  const DType dtype = call.input(0).dtype();
  if (dtype == DType::f32 || size_of(dtype) < sizeof(float)) return run_as<float>(call, body);
  run_as<double>(call, body);
}

template <class Body>
Kernel float_kernel(Body body) {
  return Kernel::of([body = std::move(body)](const Call& call) { run_as_float(call, body); });
}

// For sums and products alone: those of all integers agree with uint64's in the bits that they
// keep.
template <class Body>
Kernel ring_kernel(Body body) {
  return Kernel::of([body = std::move(body)](const Call& call) {
    if (is_integer(call.input(0).dtype())) return run_as<uint64_t>(call, body);
    run_as_float(call, body);
  });
}

}  // namespace graft::generic::network
