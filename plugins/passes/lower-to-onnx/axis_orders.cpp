#include "common/axes.h"
#include "common/axis_order.h"
#include "common/patterns.h"
#include "rules.h"

namespace graft {
namespace {

Sizes inverse(const Sizes& perm) {
  Sizes back = perm;
  for (size_t axis = 0; axis < perm.size(); ++axis) back[perm[axis]] = static_cast<int64_t>(axis);
  return back;
}

Value transposed(const Builder& builder, Value value, const Sizes& perm) {
  if (std::ranges::is_sorted(perm)) return value;
  return builder.add("Transpose", {value}, {{"perm", Ints(perm)}});
}

// Conv(x, w) {data_format = "NHWC"}  =>  Transpose(Conv(Transpose(x), w))
bool use_onnx_order(Rewriter& rewriter, Node node) {
  NodeSpec spec{std::string(node.op()), node.inputs(), node.attributes(), node.output_count()};
  if (!spec.attributes.has("data_format") && !spec.attributes.has("filter_format")) return false;
  const Type type = node.output().type();
  if (!type.has_rank()) return false;

  const AxisOrder order(node);
  const Sizes axes = order.image_axes(type.rank());
  spec.inputs[0] = transposed(rewriter, spec.inputs[0], axes);
  if (order.taps_first())
    spec.inputs[1] = transposed(rewriter, spec.inputs[1], order.filter_axes(type.rank()));
  spec.attributes.erase("data_format").erase("filter_format");
  spec.name = node.name();
  std::vector<Value> outputs = rewriter.add(spec).outputs();
  outputs[0] = transposed(rewriter, outputs[0], inverse(axes));
  Rewriter::replace(node, outputs);
  return true;
}

// Runtimes resize fastest, and in some modes only, along the last two axes.
// Resize(x) {axes = [1,2]}  =>  Transpose(Resize(Transpose(x)) {axes = [2,3]})
bool resize_last_axes(Rewriter& rewriter, Node node) {
  if (Sizes(node.ints("axes")) != Sizes{1, 2} || !node.input(0).type().has_rank(4)) return false;
  std::vector<Value> inputs = node.inputs();
  inputs[0] = transposed(rewriter, inputs[0], {0, 3, 1, 2});
  const Value resized =
      rewriter.add("Resize", inputs, node.attributes().set({"axes", Sizes{2, 3}}));
  Rewriter::replace(node, transposed(rewriter, resized, {0, 2, 3, 1}));
  return true;
}

// The permutation of a Transpose that moves an image's channels last; empty for any other value.
Sizes channels_moved_last(Value value) {
  const Node transpose = value.producer("Transpose");
  const Sizes perm = transpose ? transpose.ints("perm") : Ints();
  const bool matches = perm.size() > 3 && perm[0] == 0 && perm.back() == 1 &&
                       std::is_sorted(perm.begin(), perm.end() - 1);
  return matches ? perm : Sizes();
}

// The rest move such a Transpose later, until it meets its inverse.

// Relu(Transpose(x))                  =>  Transpose(Relu(x))
// Concat(Transpose(a), Transpose(b))  =>  Transpose(Concat(a, b))
bool sink_past_operands(Rewriter& rewriter, Node node) {
  if (!node.has_trait(GRAFT_TRAIT_ELEMENTWISE) && !node.is("Concat")) return false;
  std::vector<Value> inputs = node.inputs();
  Sizes perm;
  for (const Value input : inputs)
    if (perm.empty()) perm = channels_moved_last(input);
  if (perm.empty() || node.output_count() != 1 || !node.output().type().has_rank(perm.size()))
    return false;

  for (Value& input : inputs) {
    if (!input || input.type().has_rank(0)) continue;
    if (channels_moved_last(input) == perm) {
      input = input.producer().input(0);
    } else if (const Tensor constant = input.constant()) {
      Sizes shape = Sizes::filled(perm.size() - constant.rank(), 1);
      shape.append(constant.dims());
      input = transposed(rewriter, rewriter.constant(constant.dtype(), shape, constant.data()),
                         inverse(perm));
    } else {
      return false;
    }
  }
  Attributes attributes = node.attributes();
  if (node.is("Concat"))
    attributes.set({"axis", perm[normalize_axis(node.integer("axis"), perm.size())]});
  const Value result = rewriter.add(std::string(node.op()), inputs, attributes);
  Rewriter::replace(node, transposed(rewriter, result, perm));
  return true;
}

// Pad(Transpose(x, p), pads)  =>  Transpose(Pad(x, pads in x's order), p)
bool sink_past_pad(Rewriter& rewriter, Node pad) {
  const Sizes perm = channels_moved_last(pad.input(0));
  const auto pads = constant_integers(pad.input(1));
  if (perm.empty() || !pads || pad.input(3)) return false;
  std::vector<int64_t> moved(pads->size());
  for (size_t i = 0; i < moved.size(); ++i)
    moved[i / perm.size() * perm.size() + perm[i % perm.size()]] = (*pads)[i];
  std::vector<Value> inputs = pad.inputs();
  inputs[0] = inputs[0].producer().input(0);
  inputs[1] = rewriter.list(moved);
  Rewriter::replace(pad, transposed(rewriter, rewriter.add("Pad", inputs, pad.attributes()), perm));
  return true;
}

// ReduceMean(Transpose(x, p), a)  =>  Transpose(ReduceMean(x, p[a]), what is left of p)
bool sink_past_reduction(Rewriter& rewriter, Node node) {
  const Sizes perm = node.op().starts_with("Reduce") ? channels_moved_last(node.input(0)) : Sizes();
  const auto listed = perm.empty() ? std::nullopt : constant_integers(node.input(1));
  if (!listed || listed->empty()) return false;
  const Sizes axes = permute(perm, *listed);
  Sizes left;
  for (const int64_t axis : perm) {
    if (node.flag("keepdims")) {
      left.push_back(axis);
    } else if (!std::ranges::contains(axes, axis)) {
      left.push_back(axis - std::ranges::count_if(axes, [&](int64_t gone) { return gone < axis; }));
    }
  }
  const Value result =
      rewriter.add(std::string(node.op()), {node.input(0).producer().input(0), rewriter.list(axes)},
                   node.attributes());
  Rewriter::replace(node, transposed(rewriter, result, left));
  return true;
}

}  // namespace

std::vector<Rule> axis_order_rules() {
  std::vector<Rule> rules{{"", sink_past_operands, "sink Transpose"},
                          {"Resize", resize_last_axes},
                          {"Pad", sink_past_pad, "sink Transpose"},
                          {"", sink_past_reduction, "sink Transpose"}};
  for (const char* op : {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "BatchNormalization"})
    rules.push_back({op, use_onnx_order});
  return rules;
}

}  // namespace graft
