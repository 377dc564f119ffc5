// Pools, and the nodes that the executor takes only to keep images blocked.
#include <cmath>
#include <limits>

#include "common/axis_order.h"
#include "parts.h"
#include "post_ops.h"

namespace graft::onednn {
namespace {

bool is_global(Node node) { return node.op().starts_with("Global"); }
bool counts_padding(Node node) { return AttributeSource(node).is_set("count_include_pad"); }

// In oneDNN each window must touch the image, and all the padding counts or none.
bool claims_pool(Node node) {
  if (!is_image(node.input(0)) || node.output_count() != 1) return false;
  if (is_global(node)) return true;
  const Ints kernel = node.ints("kernel_shape");
  const Ints pads = node.ints("pads");
  for (size_t i = 0; i < pads.size(); ++i)
    if (pads[i] >= kernel[i % kernel.size()]) return false;
  return has_modest_window(node) && !(node.flag("ceil_mode") && counts_padding(node)) &&
         std::ranges::all_of(node.ints("dilations"), [](int64_t item) { return item == 1; });
}

void choose_pool_layouts(const Group& group, const std::string& blocked, NodeLayouts& layouts) {
  layouts.inputs[0] = layouts.outputs[0] = image_placement(group.first(), blocked);
}

WindowAxes pool_axes(const std::optional<Window>& window, const Sizes& spatial) {
  WindowAxes axes;
  if (!window) {
    for (const int64_t size : spatial) axes.push_back({.input = size, .kernel = size});
    return axes;
  }
  axes = window->resolve(spatial, window->kernel_shape());
  for (WindowAxis& axis : axes) {  // oneDNN has no ceil_mode.
    const int64_t reach = (axis.output - 1) * axis.stride + axis.kernel - axis.pad_begin;
    axis.pad_end = std::max(axis.pad_end, reach - axis.input);
  }
  return axes;
}

Kernel compile_pool(const Group& group) {
  const Node node = group.first();
  const bool is_max = node.op().ends_with("MaxPool");
  const auto algorithm = is_max                 ? dnnl::algorithm::pooling_max
                         : counts_padding(node) ? dnnl::algorithm::pooling_avg_include_padding
                                                : dnnl::algorithm::pooling_avg_exclude_padding;
  const float of_nothing = is_max ? -INFINITY : counts_padding(node) ? 0 : NAN;
  std::optional<Window> window;
  if (!is_global(node)) window.emplace(node);

  return planned_kernel([=, source = group.operand(node.input(0)), order = AxisOrder(node),
                         layout = group.output_layout()](Plan& plan) {
    Buffer from = source.buffer(plan);
    Buffer to = plan.output(layout);
    if (from.is_empty()) return plan.fill(to, of_nothing);
    const Sizes axes = order.image_axes(from.desc.dims().size());
    from.desc = permuted(from.desc, axes);
    to.desc = permuted(to.desc, axes);
    const WindowDims dims(pool_axes(window, shape_of(from.desc).slice(2)));
    plan.add(implement(dnnl::pooling_forward::desc(dnnl::prop_kind::forward_inference, algorithm,
                                                   from.desc, to.desc, dims.strides, dims.kernel,
                                                   dims.before, dims.after)),
             {{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}});
  });
}

bool gives_labelled_image(Node node) {
  return node.output_count() == 1 && is_image(node.output()) &&
         is_channels_second(node.output().format());
}

// That of the first of `values` that is blocked, or else plain.
Placement first_blocked(const std::vector<Value>& values) {
  for (const Value value : values)
    if (is_blocked(value.layout())) return value.placement();
  return {};
}

// The inputs on which the node is a post-op.
std::vector<Value> flowing_inputs(Node node) {
  std::vector<Value> inputs = node.inputs();
  std::erase_if(inputs, [&](Value input) { return !input || !PostOps::accepts(node, input); });
  return inputs;
}

bool claims_elementwise(Node node) {
  return gives_labelled_image(node) && !flowing_inputs(node).empty();
}

void choose_elementwise_layouts(const Group& group, const std::string&, NodeLayouts& layouts) {
  group.place_alike(first_blocked(flowing_inputs(group.first())), layouts);
}

Kernel compile_elementwise(const Group& group) {
  const Value flowing = flowing_inputs(group.first()).at(0);
  PostOps steps;
  steps.append(group, group.first(), flowing);
  return planned_kernel(
      [steps, source = group.operand(flowing), layout = group.output_layout()](Plan& plan) {
        const Buffer from = source.buffer(plan);
        if (from.input) plan.preparation().may_overwrite(0, *from.input);
        steps.run(plan, from, plan.output(layout));
      });
}

bool claims_concat(Node node) {
  return gives_labelled_image(node) && std::ranges::all_of(node.inputs(), is_image);
}

void choose_concat_layouts(const Group& group, const std::string&, NodeLayouts& layouts) {
  layouts.outputs[0] = first_blocked(group.first().inputs());
  std::ranges::fill(layouts.inputs, layouts.outputs[0]);
}

Kernel compile_concat(const Group& group) {
  const Node node = group.first();
  const size_t axis = normalize_axis(node.integer("axis"), node.output().type().rank());
  std::vector<Operand> pieces;
  for (const Value input : node.inputs()) pieces.push_back(group.operand(input));

  return planned_kernel([=, layout = group.output_layout()](Plan& plan) {
    const Buffer output = plan.output(layout);
    std::map<int, Buffer> arguments{{DNNL_ARG_DST, output}};
    std::vector<Desc> descs;
    for (const Operand& piece : pieces) {
      const Buffer buffer = piece.buffer(plan);
      if (buffer.is_empty()) continue;
      arguments[DNNL_ARG_MULTIPLE_SRC + static_cast<int>(descs.size())] = buffer;
      descs.push_back(buffer.desc);
    }
    plan.add(dnnl::concat::primitive_desc(output.desc, static_cast<int>(axis), descs, cpu(),
                                          attributes_with()),
             arguments);
  });
}

// The layouts' own conversions are plain loops on one thread.
bool claims_conversion(Node node) {
  return is_image(node.input(0)) && is_channels_second(node.text("format")) &&
         (is_blocked(node.text("from")) || is_blocked(node.text("to")));
}

void choose_conversion_layouts(const Group& group, const std::string&, NodeLayouts& layouts) {
  const Node node = group.first();
  const std::string format(node.text("format"));
  layouts.inputs[0] = {format, std::string(node.text("from"))};
  layouts.outputs[0] = {format, std::string(node.text("to"))};
}

Kernel compile_conversion(const Group& group) {
  return planned_kernel(
      [source = group.operand(group.first().input(0)), layout = group.output_layout()](Plan& plan) {
        plan.reorder(source.buffer(plan), plan.output(layout));
      });
}

}  // namespace

const Family pool{claims_pool, compile_pool, choose_pool_layouts};
const Family elementwise{claims_elementwise, compile_elementwise, choose_elementwise_layouts};
const Family concat{claims_concat, compile_concat, choose_concat_layouts};
const Family conversion{claims_conversion, compile_conversion, choose_conversion_layouts};

}  // namespace graft::onednn
