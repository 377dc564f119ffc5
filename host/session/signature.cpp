#include "session/signature.h"

#include "ir/dims.h"
#include "messages/suggest.h"

namespace graft {
namespace {

std::string shape_text(const std::vector<ValueSignature::Dimension>& shape) {
  std::vector<std::string> dims;
  dims.reserve(shape.size());
  for (const auto& [size, name] : shape)
    dims.push_back(size >= 0 ? cat(size) : name.empty() ? "?" : name);
  return cat(dims);
}

}  // namespace

ValueSignature signature_of(const std::string& name, const Type& type) {
  ValueSignature signature{name, type.dtype()};
  if (!type.has_rank()) return signature;
  signature.shape.emplace();
  for (const Dim dim : type.shape()) {
    if (dim.is_static()) {
      signature.shape->push_back({dim.value()});
      continue;
    }
    const std::string_view symbol = ir::symbol_name(dim.raw());
    const std::string text = symbol.empty() ? to_string(dim) : std::string(symbol);
    signature.shape->push_back({-1, text.contains('?') ? "" : text});
  }
  return signature;
}

void check_input(const ValueSignature& input, Tensor tensor) {
  const auto& [name, dtype, shape] = input;
  require(static_cast<bool>(tensor), "input \"", name, "\" is missing");
  require(tensor.dtype() == dtype, "input \"", name, "\" is ", tensor.dtype(), "; the model wants ",
          dtype);
  const auto fits = [](const auto& wanted, int64_t size) {
    return size >= 0 && (wanted.size < 0 || wanted.size == size);
  };
  const Ints dims = tensor.dims();
  if (shape && !std::equal(shape->begin(), shape->end(), dims.begin(), dims.end(), fits))
    fail("input \"", name, "\" has shape ", dims, "; the model wants ", shape_text(*shape));
}

Signature::Signature(const ir::Graph& graph) {
  std::unordered_map<GraftDim, Axis> first_uses;
  for (const ir::Value* argument : graph.arguments) {
    inputs.push_back(signature_of(argument->name, argument->type));
    const Ints dims = detail::dims_of(argument->type.raw().shape);
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (Dim::from_raw(dims[axis]).is_static()) continue;
      require(!ir::symbol_name(dims[axis]).empty(), "input \"", argument->name,
              "\" has a computed dimension; give it a name or a size");
      const Axis here{argument->index, axis};
      const auto [first, is_new] = first_uses.try_emplace(dims[axis], here);
      if (!is_new) equal_axes_.emplace_back(first->second, here);
    }
  }
  for (size_t i = 0; i < graph.result_names.size(); ++i) {
    const Type& inferred = graph.results.values[i]->type;
    const Type& declared = graph.declared_results[i];
    // An output has its producer's shape. The file's may add names and sizes, but not contradict
    // it.
    const bool is_declared = declared.has_rank() && inferred.dtype() == declared.dtype() &&
                             !(inferred.has_rank() && differ(inferred.shape(), declared.shape()));
    outputs.push_back(signature_of(graph.result_names[i], is_declared ? declared : inferred));
  }
}

void Signature::check(std::span<const Tensor> tensors) const {
  require(tensors.size() == inputs.size(), "the model takes ", inputs.size(), " inputs, and got ",
          tensors.size());
  for (size_t i = 0; i < inputs.size(); ++i) check_input(inputs[i], tensors[i]);
  for (const auto& [a, b] : equal_axes_) {
    const int64_t first = tensors[a.input].dims()[a.axis];
    if (tensors[b.input].dims()[b.axis] == first) continue;
    const auto& shape = *inputs[b.input].shape;
    fail("input \"", inputs[b.input].name, "\" has shape ", tensors[b.input].dims(),
         "; the model wants ", shape_text(shape), ", and ", shape[b.axis].name, " is ", first,
         " in input \"", inputs[a.input].name, '"');
  }
}

size_t index_by_name(const std::vector<ValueSignature>& values, std::string_view name,
                     const char* kind) {
  for (size_t i = 0; i < values.size(); ++i)
    if (values[i].name == name) return i;
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const auto& value : values) names.push_back(value.name);
  fail("the model has no ", kind, " \"", name, '"', suggest(name, names));
}

}  // namespace graft
