#include "common/reshapes.h"

namespace graft {

Value read_dim(const Builder& builder, Dim dim) {
  if (dim.is_static()) return builder.list(Sizes{dim.value()});
  for (const Value argument : builder.graph().arguments()) {
    const Type type = argument.type();
    if (!type.has_rank() || is_container(type.dtype())) continue;
    for (size_t axis = 0; axis < type.rank(); ++axis)
      if (same(dim, type.dim(axis)))
        return builder.add("Shape", {argument}, {{"start", axis}, {"end", axis + 1}});
  }
  return {};
}

Value reshaped(const Builder& builder, Value value, const Sizes& shape, Node origin) {
  NodeSpec spec{.op = "Reshape", .inputs = {value, builder.list(shape)}, .origin = origin};
  spec.name = cat(value.name(), "/as", shape);
  if (product(shape) == 0) spec.attributes.set({"allowzero", 1});
  return builder.add(spec).output();
}

Value converted(const Builder& builder, Value value, const Placement& to, Node origin) {
  const Placement from = value.placement();
  const std::string& format = to.is_plain() ? from.format : to.format;
  const Node node = builder.add({.op = "ConvertLayout",
                                 .inputs = {value},
                                 .attributes = {{"format", std::string_view(format)},
                                                {"from", std::string_view(from.layout)},
                                                {"to", std::string_view(to.layout)}},
                                 .origin = origin});
  Builder::set_placement(node.output(), {format, to.layout});
  return node.output();
}

void replace_across_shapes(const Rewriter& rewriter, Value value, Value source) {
  const Type type = value.type();
  if (!type.is_static() || !source.type().is_static() || same_shape(type, source.type()))
    return Rewriter::replace(value, source);

  for (const Use& use : value.uses()) {
    if (!use.node) continue;
    if (!use.node.expected_shape(use.index))
      Builder::set_expected_shape(use.node, use.index, type.shape());
    rewriter.set_use(use, source);
  }
  if (value.use_count() == 0) return;
  const Value result = reshaped(rewriter, source, sizes_of(type.shape()));
  Builder::set_format(result, value.format());
  Rewriter::replace(value, result);
}

}  // namespace graft
