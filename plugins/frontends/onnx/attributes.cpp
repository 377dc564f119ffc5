#include "attributes.h"

#include "tensors.h"
#include "types.h"

namespace graft::onnx {
namespace {

using Kind = proto::Attribute::Kind;

Attribute translate(const std::string& name, const proto::Attribute& attribute) {
  switch (attribute.kind) {
    case Kind::real: return {name, attribute.reals[0]};
    case Kind::integer:
    case Kind::type: return {name, attribute.integers[0]};
    case Kind::text: return {name, std::string_view(attribute.texts[0])};
    case Kind::reals: return {name, std::span(attribute.reals)};
    case Kind::integers: return {name, std::span(attribute.integers)};
    case Kind::texts: return {name, std::span(attribute.texts)};
    default: fail("attribute \"", name, "\" is of a kind that is not supported");
  }
}

std::vector<GraftString> views_of(const std::vector<std::string>& texts) {
  std::vector<GraftString> views;
  views.reserve(texts.size());
  for (const auto& text : texts) views.push_back({text.data(), text.size()});
  return views;
}

Value as_constant(const Builder& builder, const proto::Attribute& attribute,
                  const std::string& path) {
  switch (attribute.kind) {
    case Kind::real: return builder.scalar(attribute.reals[0]);
    case Kind::integer: return builder.scalar(attribute.integers[0]);
    case Kind::text: return builder.scalar(views_of(attribute.texts)[0]);
    case Kind::reals: return builder.list(attribute.reals);
    case Kind::integers: return builder.list(attribute.integers);
    case Kind::texts: return builder.list(views_of(attribute.texts));
    case Kind::tensor: return add_constant(builder, *attribute.tensor, path);
    case Kind::sparse_tensor: return add_constant(builder, *attribute.sparse_tensor, path);
    default: fail("attribute \"", attribute.name, "\" does not hold a tensor");
  }
}

// The lists of a tree ensemble are its weights. As constants they are shared, and freed once
// packed.
bool is_tensor(const Draft& node, std::string_view name, Kind kind) {
  if (kind == Kind::tensor || kind == Kind::sparse_tensor) return true;
  const auto begins = [&](std::string_view prefix) { return name.starts_with(prefix); };
  return node.op.starts_with("ai.onnx.ml.TreeEnsemble") &&
         (begins("nodes_") || begins("leaf_") || begins("class_") || begins("target_"));
}

// The two that can bring in an element type that none of the model's tensors has.
bool names_result_type(std::string_view op, std::string_view attribute) {
  return (op == "Cast" && attribute == "to") ||
         (op == "QuantizeLinear" && attribute == "output_dtype");
}

}  // namespace

void set_attributes(Draft& node, const Settings& settings, const std::string& path) {
  std::vector<std::string> tensors;
  for (const auto& [name, attribute] : settings) {
    if (attribute->kind == Kind::tensor && node.op == "ConstantOfShape") {
      proto::Tensor scalar = *attribute->tensor;
      std::erase(scalar.dims, 1);
      node.set_input(1, add_constant(node.builder, scalar, path));
    } else if (is_tensor(node, name, attribute->kind)) {
      node.inputs.push_back(as_constant(node.builder, *attribute, path));
      tensors.emplace_back(name);
    } else if (attribute->kind == Kind::integer && names_result_type(node.op, name) &&
               attribute->integers[0] != 0) {
      node.attributes.set({std::string(name), element_type(attribute->integers[0])});
    } else if (attribute->kind != Kind::graph) {
      node.attributes.set(translate(std::string(name), *attribute));
    }
  }
  if (!tensors.empty() && node.op.starts_with("ai.onnx.ml."))
    node.attributes.set({"tensor_attributes", std::span(tensors)});
}

Value constant_of(const Builder& builder, const Settings& settings, const std::string& path) {
  require(settings.size() == 1, "it needs one attribute, its value, and has ", settings.size());
  return as_constant(builder, *settings.begin()->second, path);
}

}  // namespace graft::onnx
