// The tensors of PyTorch, TensorFlow and others, through DLPack.
#pragma once

#include <graft/dtype.h>
#include <graft/error.h>
#include <nanobind/ndarray.h>

namespace graft::python {

using ForeignTensor = nanobind::ndarray<nanobind::ro>;

// An invalid one, unless the value gives its memory this way and means no more than that holds.
inline ForeignTensor import_dlpack(nanobind::handle value) {
  namespace nb = nanobind;
  ForeignTensor tensor;
  if (!nb::hasattr(value, "__dlpack_device__")) return tensor;
  const nb::object device = value.attr("__dlpack_device__")();
  const int kind = static_cast<int>(nb::int_(nb::object(device[0])));
  require(kind == nb::device::cpu::value || kind == nb::device::cuda_host::value ||
              kind == nb::device::rocm_host::value,
          "this tensor is on another device (DLPack's kind ", kind,
          "); copy it to the CPU first, as with .cpu() in PyTorch");
  // TensorFlow aborts the process if it is asked for strings.
  const nb::object dtype = nb::getattr(value, "dtype", nb::none());
  if (nb::getattr(dtype, "is_numeric", nb::none()).is(Py_False)) return tensor;
  // PyTorch can put off a negation or a conjugation, and DLPack cannot say so.
  nb::object resolved = nb::borrow(value);
  for (const char* method : {"resolve_neg", "resolve_conj"})
    if (nb::hasattr(resolved, method)) resolved = resolved.attr(method)();
  nb::try_cast(resolved, tensor, false);
  return tensor;
}

inline DType dtype_of_foreign(const ForeignTensor& tensor) {
  // By DLPack's code. The first few take their width after the name.
  constexpr auto names = std::to_array<std::string_view>(
      {"int", "uint", "float", "opaque", "bfloat", "complex", "bool", "float8_e3m4", "float8_e4m3",
       "float8_e4m3b11fnuz", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz",
       "float8_e8m0fnu"});
  constexpr size_t first_whole_name = 6;
  const auto [code, bits, lanes] = tensor.dtype();
  std::string name =
      code < names.size() ? std::string(names[code]) : cat("of DLPack's code ", code);
  if (code < first_whole_name) name += cat(bits);
  const auto dtype = dtype_from_name(name);
  require(dtype.has_value(), "Graft has no element type ", name);
  require(lanes == 1 && bits == 8 * size_of(*dtype), "its ", name,
          " elements are packed; give an array with one in each place");
  return *dtype;
}

}  // namespace graft::python
