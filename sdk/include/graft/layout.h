// Layouts: parts that say how a value's bytes lie.
#pragma once

#include <graft/graph.h>
#include <graft/plugin.h>

namespace graft {

struct Layout {
  std::string name;
  std::string summary;
  // How many elements a value of this shape takes, padding included.
  int64_t (*stored_count)(std::string_view format, const Sizes& shape);
  // The reference conversion, to plain or from it. Both tensors have the logical shape.
  void (*convert)(std::string_view format, Tensor from, Tensor to, bool to_plain);
};

// A loaded layout part, for a kernel that converts with it.
class LayoutConverter {
 public:
  LayoutConverter(Node node, const std::string& layout)
      : raw_(detail::host->find_layout(node.raw(), layout.c_str())) {
    require(raw_ != nullptr, "no executor of the pipeline has the layout \"", layout, '"');
  }

  void convert(const std::string& format, Tensor from, Tensor to, bool to_plain) const {
    detail::check(raw_->convert(raw_->part.self, format.c_str(), from.raw(), to.raw(), to_plain));
  }

 private:
  const GraftLayout* raw_;
};

template <>
struct detail::Binding<Layout> {
  explicit Binding(Layout layout) : definition(std::move(layout)) {}

  static GraftStatus stored_count(void* self, const char* format, const GraftShape* shape,
                                  int64_t* count) {
    return guard(
        [&] { *count = definition_of<Layout>(self).stored_count(format, dims_of(*shape)); });
  }
  static GraftStatus convert(void* self, const char* format, const GraftTensor* from,
                             const GraftTensor* to, bool to_plain) {
    return guard(
        [&] { definition_of<Layout>(self).convert(format, Tensor(from), Tensor(to), to_plain); });
  }

  Layout definition;
  GraftLayout table{part_head(this, GRAFT_PART_LAYOUT), stored_count, convert};
};

// How an executor wants a node's operands: one placement for each input and each output.
struct NodeLayouts {
  std::vector<Placement> inputs;
  std::vector<Placement> outputs;
};

}  // namespace graft
