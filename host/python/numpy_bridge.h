// Python values as tensors and back, with no copy wherever the memory allows.
#pragma once

#include <graft/array.h>
#include <nanobind/nanobind.h>

#include <forward_list>

namespace graft::python {

// Takes the new reference that a call to Python returned, or throws its error.
inline nanobind::object checked(PyObject* result) {
  if (!result) throw nanobind::python_error();
  return nanobind::steal(result);
}

// Call once, before the rest.
void import_numpy();

// By its number in ONNX, which is also Graft's.
nanobind::object numpy_type(size_t number);

// Describes Python values as tensors, which are valid while it lives. Destroy it under the GIL.
class Borrower {
 public:
  explicit Borrower(size_t expected_count) { objects_.reserve(expected_count); }

  // An array keeps its own element type, right or wrong. `wanted` says how to read the values that
  // have none: lists, None and Python's numbers.
  GraftTensor borrow(nanobind::handle value, DType wanted);

 private:
  GraftTensor borrow_items(nanobind::handle items, DType container);
  GraftTensor borrow_map(nanobind::handle dict, DType map);
  GraftTensor borrow_strings(nanobind::handle array);
  GraftTensor borrow_numbers(nanobind::object array, DType dtype);

  std::vector<nanobind::object> objects_;
  std::forward_list<std::vector<GraftString>> strings_;
  std::forward_list<std::vector<GraftTensor>> items_;
};

// The result shares the memory of `tensor`, and keeps its `owner` alive.
nanobind::object to_python(Tensor tensor, const std::shared_ptr<void>& owner);

}  // namespace graft::python
