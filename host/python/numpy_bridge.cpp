#include "numpy_bridge.h"

// NumPy's own interface costs a fraction of the buffer protocol or DLPack, and knows ml_dtypes.
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <utility>

#include "dlpack.h"
#include "gil.h"

namespace nb = nanobind;

namespace graft::python {
namespace {

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

bool numpy_lacks(DType dtype) { return dtype >= DType::bf16; }

// Borrowed: descriptors are kept for the life of the process.
PyArray_Descr* descriptor_of(DType dtype) {
  static std::array<PyArray_Descr*, detail::dtypes.size()> known{};
  PyArray_Descr*& descriptor = known.at(std::to_underlying(dtype));
  if (!descriptor) [[unlikely]] {
    const std::string name = dtype == DType::string ? "object" : to_string(dtype);
    nb::object type = nb::str(name.c_str());
    if (numpy_lacks(dtype)) type = nb::module_::import_("ml_dtypes").attr(name.c_str());
    if (!PyArray_DescrConverter(type.ptr(), &descriptor)) throw nb::python_error();
  }
  return descriptor;
}

// For the NumPy calls that steal a reference.
PyArray_Descr* new_descriptor_of(DType dtype) {
  PyArray_Descr* descriptor = descriptor_of(dtype);
  Py_INCREF(descriptor);
  return descriptor;
}

// Contiguous, aligned and in this machine's byte order. Copies only if it must.
nb::object plain_array(nb::handle value, DType dtype) {
  PyArray_Descr* descriptor = new_descriptor_of(dtype);
  // NumPy lets go of the GIL while it copies.
  return checked(taking_gil([&] {
    return PyArray_FromAny(value.ptr(), descriptor, 0, 0, NPY_ARRAY_CARRAY_RO, nullptr);
  }));
}

bool has_type(nb::handle array, DType dtype) {
  return dtype != DType::undefined &&
         PyArray_TYPE(as_array(array)) == descriptor_of(dtype)->type_num;
}

DType element_type(nb::handle array, DType likely) {
  if (has_type(array, likely)) return likely;
  const char kind = PyArray_DESCR(as_array(array))->kind;
  if (std::string_view("OSUT").contains(kind)) return DType::string;
  const nb::str name(nb::object(array.attr("dtype").attr("name")));
  const auto dtype = dtype_from_name(name.c_str());
  require(dtype.has_value(), "Graft has no element type ", name.c_str());
  return *dtype;
}

// Python's own numbers have no width: they take the model's, unless that would drop a fraction.
DType type_for_literal(DType guessed, DType wanted) {
  const bool fits = (guessed == DType::f64 && is_float(wanted)) ||
                    (guessed == DType::i64 && (is_float(wanted) || is_integer(wanted)));
  return fits ? wanted : guessed;
}

bool is_list(nb::handle value) { return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()); }

bool is_literal(nb::handle value) {
  if (!is_list(value)) return PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr());
  for (const nb::handle item : value)
    if (!is_literal(item)) return false;
  return true;
}

GraftTensor describe_array(nb::handle handle, DType dtype) {
  PyArrayObject* array = as_array(handle);
  const int rank = PyArray_NDIM(array);
  require(rank <= GRAFT_MAX_RANK, "rank ", rank, " is above the limit of ", GRAFT_MAX_RANK);
  GraftTensor tensor{PyArray_DATA(array), std::to_underlying(dtype), 1, {rank, {}}};
  for (int axis = 0; axis < rank; ++axis)
    tensor.count *= tensor.shape.dims[axis] = PyArray_DIM(array, axis);
  return tensor;
}

GraftString view_text(PyObject* item) {
  if (PyBytes_Check(item))
    return {PyBytes_AS_STRING(item), static_cast<size_t>(PyBytes_GET_SIZE(item))};
  require(PyUnicode_Check(item), "found a Python ", Py_TYPE(item)->tp_name,
          "; give an array with a numeric dtype, or one of strings");
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(item, &size);
  if (!text) throw nb::python_error();
  return {text, static_cast<size_t>(size)};
}

// Allocates where `data` is null.
nb::object new_array(Tensor tensor, void* data) {
  return checked(PyArray_NewFromDescr(&PyArray_Type, new_descriptor_of(tensor.dtype()),
                                      static_cast<int>(tensor.rank()), tensor.dims().data(),
                                      nullptr, data, data ? NPY_ARRAY_CARRAY : 0, nullptr));
}

nb::object strings_to_python(Tensor tensor) {
  nb::object array = new_array(tensor, nullptr);
  auto** slot = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
  for (const GraftString& text : tensor.span<GraftString>()) {
    const auto size = static_cast<Py_ssize_t>(text.size);
    PyObject* item = PyUnicode_DecodeUTF8(text.data, size, nullptr);
    if (!item) {  // A string tensor may hold any bytes.
      PyErr_Clear();
      item = checked(PyBytes_FromStringAndSize(text.data, size)).release().ptr();
    }
    Py_XDECREF(std::exchange(*slot++, item));
  }
  return array;
}

template <class Owner>
nb::object with_owner(nb::object array, const Owner& owner) {
  nb::capsule base(new Owner(owner), [](void* held) noexcept { delete static_cast<Owner*>(held); });
  if (PyArray_SetBaseObject(as_array(array), base.release().ptr()) < 0) throw nb::python_error();
  return array;
}

nb::object view_of(const ForeignTensor& tensor) {
  const DType dtype = dtype_of_foreign(tensor);
  std::vector<npy_intp> strides(tensor.stride_ptr(), tensor.stride_ptr() + tensor.ndim());
  for (npy_intp& stride : strides) stride *= static_cast<npy_intp>(size_of(dtype));
  return with_owner(
      checked(PyArray_NewFromDescr(&PyArray_Type, new_descriptor_of(dtype),
                                   static_cast<int>(tensor.ndim()), tensor.shape_ptr(),
                                   strides.data(), const_cast<void*>(tensor.data()), 0, nullptr)),
      tensor);
}

nb::object to_array(nb::handle value) {
  const ForeignTensor tensor = import_dlpack(value);
  return tensor.is_valid() ? view_of(tensor) : checked(PyArray_FROM_O(value.ptr()));
}

// Makes dicts. Where maps share their keys, as ZipMap's do, each dict starts as a copy of one that
// has them, so that no key is made or placed again.
class DictMaker {
 public:
  explicit DictMaker(const std::shared_ptr<void>& owner) : owner_(owner) {}

  nb::object operator()(Tensor map) {
    const Tensor keys(map.data<GraftTensor>());
    const Tensor values(map.data<GraftTensor>() + 1);
    if (keys.data() != last_keys_ || std::cmp_not_equal(keys.count(), keys_.size())) {
      last_keys_ = keys.data();
      keys_ = elements_of(keys);
      blank_ = nb::dict();
      for (const nb::handle key : keys_) blank_[key] = nb::none();
    }
    nb::object dict = checked(PyDict_Copy(blank_.ptr()));
    const bool are_floats = values.dtype() == DType::f32;
    const nb::object others = are_floats ? nb::object() : elements_of(values);
    for (int64_t i = 0; i < keys.count(); ++i) {
      const nb::object value =
          are_floats ? checked(PyFloat_FromDouble(values.data<float>()[i])) : nb::object(others[i]);
      if (PyDict_SetItem(dict.ptr(), PyList_GET_ITEM(keys_.ptr(), i), value.ptr()) < 0)
        throw nb::python_error();
    }
    return dict;
  }

 private:
  nb::list elements_of(Tensor list) const {
    return nb::list(checked(PyArray_ToList(as_array(to_python(list, owner_)))));
  }

  const std::shared_ptr<void>& owner_;
  const void* last_keys_ = nullptr;
  nb::list keys_;
  nb::dict blank_;
};

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

nb::object numpy_type(size_t number) {
  require(number > 0 && number < detail::dtypes.size(), "no element type has the number ", number);
  return nb::borrow(reinterpret_cast<PyObject*>(descriptor_of(static_cast<DType>(number))));
}

GraftTensor Borrower::borrow(nb::handle value, DType wanted) {
  if (outer_of(wanted) == DType::optional)
    return borrow_items(value.is_none() ? nb::tuple() : nb::make_tuple(value), wanted);
  if (outer_of(wanted) == DType::sequence) {
    require(is_list(value), "a sequence is given as a list, not as ",
            Py_TYPE(value.ptr())->tp_name);
    return borrow_items(value, wanted);
  }
  if (is_map(wanted)) return borrow_map(value, wanted);

  const bool is_array = PyArray_Check(value.ptr());
  nb::object array = is_array ? nb::borrow(value) : to_array(value);
  const bool has_no_type = is_list(value) && PyArray_SIZE(as_array(array)) == 0 &&
                           wanted != DType::undefined && is_literal(value);
  const DType dtype = has_no_type ? wanted : element_type(array, wanted);
  if (dtype == DType::string) return borrow_strings(plain_array(value, dtype));
  if (!is_array && is_literal(value)) {
    const DType chosen = type_for_literal(dtype, wanted);
    return borrow_numbers(plain_array(value, chosen), chosen);
  }
  const bool is_plain = PyArray_ISCARRAY_RO(as_array(array));
  if (!is_plain) array = plain_array(array, dtype);
  return borrow_numbers(std::move(array), dtype);
}

GraftTensor Borrower::borrow_items(nb::handle items, DType container) {
  const DType wanted = inner_of(container);
  std::vector<GraftTensor>& tensors = items_.emplace_front();
  for (const nb::handle item : items) {
    const DType dtype{tensors.emplace_back(borrow(item, wanted)).dtype};
    require(dtype == wanted, "it holds ", dtype, "; the model wants ", container);
  }
  return describe_tensor(container, {static_cast<int64_t>(tensors.size())}, tensors.data());
}

// Keys and values have no width of their own: any number that fits will do.
GraftTensor Borrower::borrow_map(nb::handle dict, DType map) {
  require(PyDict_Check(dict.ptr()), "a map is given as a dict, not as ",
          Py_TYPE(dict.ptr())->tp_name);
  const auto borrow_list = [&](const nb::list& items, DType wanted) {
    require(!is_container(wanted), "a ", map, " is not supported");
    if (wanted == DType::string) return borrow_strings(plain_array(items, wanted));
    const DType given = element_type(checked(PyArray_FROM_O(items.ptr())), wanted);
    require(items.empty() || given == wanted || (is_integer(given) && is_integer(wanted)) ||
                (is_float(wanted) && (is_float(given) || is_integer(given))),
            "it holds ", given, "; the model wants ", map);
    return borrow_numbers(plain_array(items, wanted), wanted);
  };
  const auto entries = nb::borrow<nb::dict>(dict);
  const DType keys = outer_of(map) == DType::string_map ? DType::string : DType::i64;
  const std::vector<GraftTensor>& tensors = items_.emplace_front(
      std::vector{borrow_list(entries.keys(), keys), borrow_list(entries.values(), inner_of(map))});
  require(tensors[0].shape.rank == 1 && tensors[1].shape.rank == 1,
          "a map's keys and values must be single elements");
  return describe_tensor(map, {2}, tensors.data());
}

GraftTensor Borrower::borrow_strings(nb::handle array) {
  GraftTensor tensor = describe_array(array, DType::string);
  std::vector<GraftString>& texts = strings_.emplace_front();
  texts.reserve(tensor.count);
  for (PyObject* item : std::span(static_cast<PyObject**>(tensor.data), tensor.count)) {
    texts.push_back(view_text(item));
    // Another thread may take it out of the array during the run.
    objects_.push_back(nb::borrow(item));
  }
  tensor.data = texts.data();
  return tensor;
}

GraftTensor Borrower::borrow_numbers(nb::object array, DType dtype) {
  return describe_array(objects_.emplace_back(std::move(array)), dtype);
}

nb::object to_python(Tensor tensor, const std::shared_ptr<void>& owner) {
  if (tensor.dtype() == DType::string) return strings_to_python(tensor);
  if (!is_container(tensor.dtype())) return with_owner(new_array(tensor, tensor.data()), owner);

  DictMaker make_dict(owner);
  if (is_map(tensor.dtype())) return make_dict(tensor);

  const auto* items = tensor.data<GraftTensor>();
  if (outer_of(tensor.dtype()) == DType::optional)
    return tensor.count() == 0 ? nb::none() : to_python(Tensor(items), owner);
  nb::list list;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const Tensor item(items + i);
    list.append(is_map(item.dtype()) ? make_dict(item) : to_python(item, owner));
  }
  return list;
}

}  // namespace graft::python
