// graft._core: a session, with its `run` in C++. The package adds ONNX Runtime's manners.
#include <graft/optimize.h>
#include <graft/plugins.h>
#include <graft/session.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "gil.h"
#include "messages/printable.h"
#include "numpy_bridge.h"
#include "stopping.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace graft::python {
namespace {

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

Session unpack(const nb::bytes& package) {
  const std::string_view contents = view_of(package);
  return without_gil([&] { return Session::unpack(contents); });
}

Session load(nb::handle model, const SessionOptions& options) {
  if (nb::isinstance<nb::bytes>(model)) {
    const std::string_view contents = view_of(nb::borrow<nb::bytes>(model));
    const std::shared_ptr<PyObject> owner(model.inc_ref().ptr(), [](PyObject* bytes) {
      const nb::gil_scoped_acquire held;
      Py_DECREF(bytes);
    });
    return without_gil([&] { return Session::from_bytes(contents, options, owner); });
  }
  std::filesystem::path path;
  require(nb::try_cast(model, path), nb::repr(model).c_str(), " is no valid path");
  return without_gil([&] { return Session(path, options); });
}

// A model's text need not be UTF-8. Stray bytes become surrogates, as in Python's file names, so
// that every name finds its way back.
constexpr const char* stray_bytes = "surrogateescape";

nb::object to_str(const std::string& text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), stray_bytes));
}

std::string name_of(nb::handle name) {
  require(PyUnicode_Check(name.ptr()), "a name is a str, not ", Py_TYPE(name.ptr())->tp_name);
  const nb::bytes text(checked(PyUnicode_AsEncodedString(name.ptr(), nullptr, stray_bytes)));
  return {text.c_str(), text.size()};
}

std::vector<std::string> names_of(const nb::list& names) {
  std::vector<std::string> texts;
  texts.reserve(names.size());
  for (const nb::handle name : names) texts.push_back(name_of(name));
  return texts;
}

nb::dict to_dict(const std::map<std::string, std::string>& entries) {
  nb::dict dict;
  for (const auto& [key, value] : entries) dict[to_str(key)] = to_str(value);
  return dict;
}

// (name, element type, shape) for each; a dimension is a size, a name or None.
nb::list describe(const std::vector<ValueSignature>& values) {
  nb::list described;
  for (const ValueSignature& value : values) {
    nb::list shape;
    if (value.shape && !is_container(value.dtype)) {
      for (const auto& [size, name] : *value.shape)
        shape.append(size >= 0 ? nb::cast(size) : name.empty() ? nb::none() : to_str(name));
    }
    described.append(nb::make_tuple(to_str(value.name), to_string(value.dtype), shape));
  }
  return described;
}

// The fields of graft.OptimizeReport.
nb::tuple optimize_model(const std::filesystem::path& model, const std::filesystem::path& output,
                         const std::string& pipeline,
                         const std::vector<std::filesystem::path>& plugins, const nb::list& outputs,
                         const nb::dict& shapes, bool verify, const nb::dict& inputs) {
  OptimizeOptions options{.session = {pipeline, plugins, 0, names_of(outputs)}, .verify = verify};
  for (const auto& [name, shape] : shapes) {
    std::vector<int64_t> sizes;
    require(nb::try_cast(shape, sizes), "input \"", name_of(name), "\" cannot have shape ",
            nb::repr(shape).c_str(), "; give a number for each dimension");
    options.shapes[name_of(name)] = Ints(sizes);
  }
  Borrower borrower(inputs.size());
  for (const auto& [name, value] : inputs)
    options.inputs[name_of(name)] = Array(borrower.borrow(value, DType::undefined));

  const OptimizeReport report = without_gil([&] { return optimize(model, output, options); });
  const auto describe_file = [](const OptimizeReport::File& file) {
    nb::dict ops;
    for (const auto& [op, count] : file.ops) ops[to_str(op)] = count;
    return nb::make_tuple(ops, file.bytes);
  };
  return nb::make_tuple(describe_file(report.before), describe_file(report.after), report.written,
                        report.compared_runs, to_str(report.why_not_compared));
}

RunOptions run_options_of(nb::handle request) {
  if (request.is_none()) return {};
  require(nb::isinstance<StopRequest>(request), "run_options is a graft.RunOptions or None, not ",
          Py_TYPE(request.ptr())->tp_name);
  return nb::cast<const StopRequest&>(request).run_options();
}

std::vector<Array> run_interruptibly(const Session& session, std::span<const Tensor> inputs,
                                     RunOptions options) {
  SignalCheck signal_check;
  options.is_interrupted = std::ref(signal_check);
  try {
    return without_gil([&] { return session.run(inputs, options); });
  } catch (const Error&) {
    if (PyErr_Occurred()) throw nb::python_error();  // From a signal's handler.
    throw;
  }
}

// Messages quote names from damaged files, which need not be UTF-8.
template <class Thrown>
nb::handle add_exception(nb::handle module, const char* name, nb::handle base) {
  const nb::handle type = PyErr_NewException(cat("graft.", name).c_str(), base.ptr(), nullptr);
  module.attr(name) = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* raised) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Thrown& failure) {
          PyErr_Format(static_cast<PyObject*>(raised), "%s", printable(failure.what()).c_str());
        }
      },
      type.ptr());
  return type;
}

class PythonSession {
 public:
  PythonSession(nb::handle model, const std::string& pipeline,
                const std::vector<std::filesystem::path>& plugins, size_t threads,
                const nb::list& outputs)
      : PythonSession(load(model, {pipeline, plugins, threads, names_of(outputs)})) {}

  explicit PythonSession(Session session) : session_(std::move(session)) {
    input_names_.reserve(session_.inputs().size());
    for (const ValueSignature& input : session_.inputs())
      input_names_.push_back(to_str(input.name));
  }

  const Session& session() const { return session_; }

  void reload() {
    without_gil([&] { session_.reload(); });
  }

  nb::bytes pack() const {
    const std::string package = without_gil([&] { return session_.pack(); });
    return nb::bytes(package.data(), package.size());
  }

  nb::list run(nb::handle output_names, nb::handle input_feed, nb::handle run_options) const {
    const nb::dict feed = as_dict(input_feed);
    if (!names_others(feed)) return run_with(output_names, feed, run_options);
    const std::vector<std::string> names = names_of(feed.keys());
    const Session* variant = without_gil([&] { return &session_.feeding(names); });
    for (const std::string& name : names) variant->input_index(name);  // Fails for an unknown one.
    return PythonSession(*variant).run_with(output_names, feed, run_options);
  }

 private:
  // Whether the feed has any name besides those of the session's inputs.
  bool names_others(const nb::dict& feed) const {
    const auto is_fed = [&](nb::handle name) { return PyDict_GetItem(feed.ptr(), name.ptr()); };
    return std::cmp_less(std::count_if(input_names_.begin(), input_names_.end(), is_fed),
                         feed.size());
  }

  nb::list run_with(nb::handle output_names, const nb::dict& feed, nb::handle run_options) const {
    const std::vector<size_t> chosen = output_indices(output_names);
    Borrower borrower(input_names_.size());
    std::vector<GraftTensor> storage(input_names_.size());
    const std::vector<Tensor> inputs = borrow_inputs(feed, borrower, storage);

    const std::vector<Array> outputs =
        run_interruptibly(session_, inputs, run_options_of(run_options));

    nb::list results;
    const auto append = [&](const Array& output) {
      results.append(to_python(output.view(), output.owner()));
    };
    if (chosen.empty()) std::for_each(outputs.begin(), outputs.end(), append);
    for (const size_t index : chosen) append(outputs[index]);
    return results;
  }

  static nb::dict as_dict(nb::handle feed) {
    if (PyDict_Check(feed.ptr())) return nb::borrow<nb::dict>(feed);
    require(nb::hasattr(feed, "keys"), "input_feed maps names to arrays; this is ",
            Py_TYPE(feed.ptr())->tp_name);
    nb::dict copy;
    copy.update(feed);
    return copy;
  }

  // Empty for all of them.
  std::vector<size_t> output_indices(nb::handle names) const {
    std::vector<size_t> indices;
    if (names.is_none()) return indices;
    require(!PyUnicode_Check(names.ptr()), "output_names is a list of names or None, not a str");
    for (const nb::handle name : names) indices.push_back(session_.output_index(name_of(name)));
    return indices;
  }

  std::vector<Tensor> borrow_inputs(const nb::dict& feed, Borrower& borrower,
                                    std::span<GraftTensor> storage) const {
    std::vector<Tensor> inputs(storage.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ValueSignature& input = session_.inputs()[i];
      const nb::object value = nb::borrow(PyDict_GetItem(feed.ptr(), input_names_[i].ptr()));
      if (!value.is_valid() && outer_of(input.dtype) != DType::optional) continue;
      try {
        storage[i] = borrower.borrow(value.is_valid() ? value : nb::none(), input.dtype);
      } catch (const Error& error) {
        fail("input \"", input.name, "\": ", error.what());
      } catch (const nb::python_error& error) {  // As for a ragged list.
        if (!error.matches(PyExc_ValueError) && !error.matches(PyExc_OverflowError)) throw;
        fail("input \"", input.name, "\": ", nb::str(error.value()).c_str());
      }
      inputs[i] = Tensor(&storage[i]);
    }
    return inputs;
  }

  Session session_;
  std::vector<nb::object> input_names_;
};

}  // namespace
}  // namespace graft::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's macro declares the parameter.
NB_MODULE(_core, module) {
  using graft::python::add_exception;
  using graft::python::describe;
  using graft::python::PythonSession;
  using graft::python::StopRequest;
  using graft::python::to_dict;

  graft::python::import_numpy();
  graft::python::ReleasedGil::wait_at_exit();
  // Sessions that a script holds until it exits are no leak.
  nb::set_leak_warnings(false);
  module.attr("version") = std::string(graft::version());

  const nb::handle error = add_exception<graft::Error>(module, "Error", PyExc_RuntimeError);
  add_exception<graft::RunStopped>(module, "RunStopped", error);

  nb::class_<StopRequest>(module, "RunOptions")
      .def(nb::init<>())
      .def_prop_rw("terminate", &StopRequest::terminate, &StopRequest::set_terminate)
      .def_prop_rw("timeout", &StopRequest::timeout, &StopRequest::set_timeout,
                   nb::for_setter(nb::arg().none()));

  module.def("numpy_type", graft::python::numpy_type);
  module.def("optimize", graft::python::optimize_model);
  nb::class_<PythonSession>(module, "Session")
      .def(nb::init<nb::handle, const std::string&, const std::vector<std::filesystem::path>&,
                    size_t, const nb::list&>())
      .def("__init__",
           [](PythonSession* self, const nb::bytes& package) {
             new (self) PythonSession(graft::python::unpack(package));
           })
      .def("__init__",
           [](PythonSession* self, const PythonSession& other) {
             new (self) PythonSession(other.session().clone());
           })
      .def("_pack", &PythonSession::pack)
      .def("run", &PythonSession::run, "output_names"_a.none(), "input_feed"_a,
           "run_options"_a = nb::none(),
           "Computes the named outputs, or all of them for None, from inputs given by name.")
      .def("reload", &PythonSession::reload,
           "Compiles the model again with the pipeline and the plugins as they are now. Runs in "
           "flight finish on the old code. If it fails, the session stays as it was.")
      .def("_inputs", [](const PythonSession& self) { return describe(self.session().inputs()); })
      .def("_optional_inputs",
           [](const PythonSession& self) { return describe(self.session().optional_inputs()); })
      .def("_outputs", [](const PythonSession& self) { return describe(self.session().outputs()); })
      .def("_metadata",
           [](const PythonSession& self) { return to_dict(self.session().metadata()); });
}
