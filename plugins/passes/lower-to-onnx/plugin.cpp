// Spells Graft's own ops with ONNX's. What it leaves, the writer refuses by name.
#include <graft/frontend.h>

#include "common/axis_order.h"
#include "common/opsets.h"
#include "common/patterns.h"
#include "rules.h"

namespace graft {
namespace {

Value wide(const Builder& builder, Value integers) {
  return builder.add("Cast", {integers}, {{"to", DType::i64}});
}

Value in_list(const Builder& builder, Value number) {
  return builder.add("Reshape", {wide(builder, number), builder.list(Sizes{1})});
}

// A rule for an op with one output. `spell` gives a false value where it does not apply.
Rule respell(std::string op, Value (*spell)(const Builder&, Node)) {
  return {std::move(op), [spell](Rewriter& rewriter, Node node) {
            const Value value = spell(rewriter, node);
            if (value) Rewriter::replace(node, value);
            return static_cast<bool>(value);
          }};
}

// While(x, w) cond body  =>  Loop(_, cond(x, w), x, w) graph(i, c, a, b) { y = body(a, b); cond(y,
// b), y }
bool lower_while(Rewriter& rewriter, Node node) {
  const Graph condition = node.subgraph(0);
  const Builder body = rewriter.subgraph();
  body.argument(Type(DType::i64, {}));
  body.argument(Type(DType::boolean, {}));
  std::vector<Value> values;
  for (const Value argument : node.subgraph(1).arguments())
    values.push_back(body.argument(argument.type(), argument.name()));
  const std::vector<Value> carried = body.inline_graph(node.subgraph(1), values);
  std::ranges::copy(carried, values.begin());
  body.result(body.inline_graph(condition, values)[0]);
  for (const Value value : carried) body.result(value);

  std::vector<Value> inputs = node.inputs();
  inputs.insert(inputs.begin(), {Value(), rewriter.inline_graph(condition, node.inputs())[0]});
  const Node loop = rewriter.add({.op = "Loop",
                                  .inputs = inputs,
                                  .attributes = node.attributes(),
                                  .output_count = node.output_count(),
                                  .subgraphs = {body.graph()},
                                  .control_inputs = node.control_inputs(),
                                  .name = std::string(node.name())});
  Rewriter::replace(node, loop.outputs());
  return true;
}

// Case(i, x) a b c  =>  If(i == 0, i, x) a { If(i == 1, i, x) b c }
std::vector<Value> choose(const Builder& builder, Node node, const std::vector<Value>& inputs,
                          size_t first) {
  const std::vector<Value> operands(inputs.begin() + 1, inputs.end());
  if (first + 1 == node.subgraphs().size())
    return builder.inline_graph(node.subgraph(first), operands);

  const Value is_chosen =
      builder.add("Equal", {in_list(builder, inputs[0]), builder.scalar<int64_t>(first)});
  NodeSpec spec{.op = "If", .inputs = inputs, .output_count = node.output_count()};
  spec.inputs.insert(spec.inputs.begin(),
                     builder.add("Reshape", {is_chosen, builder.list(Sizes())}));
  for (const bool is_then : {true, false}) {
    const Builder branch = builder.subgraph();
    std::vector<Value> arguments = inputs;
    for (Value& value : arguments) value = branch.argument(value.type());
    for (const Value result :
         is_then
             ? branch.inline_graph(node.subgraph(first), {arguments.begin() + 1, arguments.end()})
             : choose(branch, node, arguments, first + 1))
      branch.result(result);
    spec.subgraphs.push_back(branch.graph());
  }
  return builder.add(spec).outputs();
}

bool lower_case(Rewriter& rewriter, Node node) {
  Rewriter::replace(node, choose(rewriter, node, node.inputs(), 0));
  return true;
}

Value is_empty_string(const Builder& builder, Value text) {
  return builder.add("Equal", {text, builder.scalar(GraftString{"", 0})});
}

// Equal(StringLength(x), 0)  =>  Equal(x, "")
Value compare_length(const Builder& builder, Node equal) {
  const auto operand = scalar_operand(equal);
  const Node length = operand ? operand->other.producer("StringLength") : Node();
  return length && operand->scalar == 0 ? is_empty_string(builder, length.input(0)) : Value();
}

// Truth(x)  =>  (x is a scalar ? x != 0 : Size(x)) > 0
Value truth(const Builder& builder, Node node) {
  const Value x = node.input(0);
  const Value zero = builder.scalar<int64_t>(0);
  const Value is_scalar =
      builder.add("Equal", {builder.add("Size", {builder.add("Shape", {x})}), zero});
  const Value flags = wide(builder, x.dtype() == DType::string
                                        ? builder.add("Not", {is_empty_string(builder, x)})
                                        : builder.add("Cast", {x}, {{"to", DType::boolean}}));
  const Value sum = builder.add(
      "ReduceSum", {builder.add("Reshape", {flags, builder.list(Sizes{-1})})}, {{"keepdims", 0}});
  return builder.add("Greater",
                     {builder.add("Where", {is_scalar, sum, builder.add("Size", {x})}), zero});
}

// ONNX's ConstantOfShape has its value in an attribute.
Value fill(const Builder& builder, Node node) {
  if (!node.input(1) || node.input(1).constant()) return {};
  return builder.add("Expand", {node.input(1), node.input(0)});
}

// For sizes, axes and indices Graft takes int32 and scalars, where ONNX wants lists of int64.
bool widen_indices(Rewriter& rewriter, Node node) {
  static const std::map<std::string_view, std::vector<size_t>> ports{{"ConstantOfShape", {0}},
                                                                     {"Expand", {1}},
                                                                     {"GatherND", {1}},
                                                                     {"NonMaxSuppression", {2}},
                                                                     {"Pad", {1}},
                                                                     {"Reduce", {1}},
                                                                     {"Reshape", {1}},
                                                                     {"Resize", {3}},
                                                                     {"ReverseSequence", {1}},
                                                                     {"ScatterND", {1}},
                                                                     {"Slice", {1, 2, 3, 4}},
                                                                     {"Split", {1}},
                                                                     {"Squeeze", {1}},
                                                                     {"Tile", {1}},
                                                                     {"TopK", {1}},
                                                                     {"Unsqueeze", {1}}};
  const auto found = ports.find(node.op().starts_with("Reduce") ? "Reduce" : node.op());
  if (found == ports.end()) return false;
  bool fired = false;
  for (const size_t port : found->second) {
    const Value input = node.input(port);
    if (!input || (input.dtype() != DType::i32 && !input.type().has_rank(0))) continue;
    rewriter.set_use({node, port},
                     input.type().has_rank(0) ? in_list(rewriter, input) : wide(rewriter, input));
    fired = true;
  }
  return fired;
}

// Before opset 20, a reduction takes no truth values.
Value reduce_as_integers(const Builder& builder, Node node) {
  if (node.input(0).dtype() != DType::boolean) return {};
  std::vector<Value> inputs = node.inputs();
  inputs[0] = builder.add("Cast", {inputs[0]}, {{"to", DType::i32}});
  const Value result = builder.add(std::string(node.op()), inputs, node.attributes());
  return builder.add("Greater", {result, builder.scalar<int32_t>(0)});
}

// ONNX Runtime pads a dilated convolution only by stated amounts. At stride 1, those are fixed.
Value state_pads(const Builder& builder, Node conv) {
  const auto is_one = [](int64_t step) { return step == 1; };
  const Ints dilations = conv.ints("dilations");
  const Type filter = conv.input(1).type();
  if (conv.text("auto_pad") != "SAME_UPPER" || std::ranges::all_of(dilations, is_one) ||
      !std::ranges::all_of(conv.ints("strides"), is_one) || !filter.is_static())
    return {};
  const Sizes taps = permute(sizes_of(filter.shape()), AxisOrder(conv).filter_axes(filter.rank()));
  std::vector<int64_t> pads(2 * dilations.size());
  for (size_t i = 0; i < dilations.size(); ++i) {
    const int64_t total = (Dim(taps[2 + i] - 1) * dilations[i]).value();
    pads[i] = total / 2;
    pads[dilations.size() + i] = total - pads[i];
  }
  return builder.add("Conv", conv.inputs(),
                     conv.attributes().erase("auto_pad").set({"pads", Ints(pads)}));
}

Value slices_of(const Builder& builder, Value x) {
  return builder.add("SplitToSequence", {x}, {{"keepdims", 0}});
}

Value stacked(const Builder& builder, Node node) {
  return builder.add("ConcatFromSequence", {node.input(0)}, {{"axis", 0}, {"new_axis", 1}});
}

// Not where the items' lengths are wanted too.
Value concatenated(const Builder& builder, Node node) {
  if (node.output(1).use_count() > 0) return {};
  return builder.add("ConcatFromSequence", {node.input(0)}, {{"axis", 0}});
}

// The items are zeros of the stated shape. Where that is not fully known, they are empty.
Value reserve(const Builder& builder, Node node) {
  const Value stated = node.input(1);
  const Value item = stated
                         ? builder.add("Reshape", {wide(builder, stated), builder.list(Sizes{-1})})
                         : builder.list(Sizes{0});
  const Value shape = builder.add(
      "Concat",
      {in_list(builder, node.input(0)), builder.add("Max", {item, builder.scalar<int64_t>(0)})},
      {{"axis", 0}});
  const std::array<int64_t, 2> zero{};
  const Value value = builder.constant(inner_of(node.output().dtype()), {}, zero.data());
  return slices_of(builder, builder.add("Expand", {value, shape}));
}

// An item just past the end is appended. Further on, it would leave unset ones, and the run fails.
Value set_item(const Builder& builder, Node node) {
  const Value list = node.input(0);
  const Value index = wide(builder, node.input(1));
  if (!node.flag("grows"))
    return builder.add("SequenceInsert",
                       {builder.add("SequenceErase", {list, index}), node.input(2), index});

  const Value appends = builder.add("Equal", {index, builder.add("SequenceLength", {list})});
  NodeSpec room{.op = "If", .inputs = {appends, list, index}};
  for (const bool is_then : {true, false}) {
    const Builder branch = builder.subgraph();
    const std::vector arguments{branch.argument(list.type()), branch.argument(index.type())};
    branch.result(is_then ? arguments[0] : branch.add("SequenceErase", arguments));
    room.subgraphs.push_back(branch.graph());
  }
  return builder.add("SequenceInsert", {builder.add(room).output(), node.input(2), index});
}

bool counts_from_zero(Value indices) {
  if (const auto items = constant_integers(indices))
    return std::ranges::all_of(*items, [&](const int64_t& i) { return i == &i - items->data(); });
  const Node range = indices.producer("Range");
  return range && constant_integers(range.input(0)) == std::vector<int64_t>{0} &&
         constant_integers(range.input(2)) == std::vector<int64_t>{1};
}

// TensorArray.unstack, where it fills the whole list.
Value unstack(const Builder& builder, Node node) {
  const Node reserved = node.input(0).producer("ListReserve");
  if (!reserved || !counts_from_zero(node.input(1))) return {};
  const auto size = reserved.input(0).type().elements();
  const Dim count = node.input(2).type().dim(0);
  const bool fills_it = size && (same(size->at(0), count) || size->at(0).is(0));
  return fills_it ? slices_of(builder, node.input(2)) : Value();
}

std::vector<Rule> list_rules() {
  using B = const Builder&;
  return {
      respell("ListReserve", reserve),
      respell("ListSet", set_item),
      respell("ListStack", stacked),
      respell("ListConcat", concatenated),
      respell("ListFromTensor", [](B b, Node node) { return slices_of(b, node.input(0)); }),
      respell("ListPush", [](B b, Node node) { return b.add("SequenceInsert", node.inputs()); }),
      respell("ListGet",
              [](B b, Node node) { return b.add("SequenceAt", {node.input(0), node.input(1)}); }),
      respell("ListGather",
              [](B b, Node node) { return b.add("Gather", {stacked(b, node), node.input(1)}); }),
      respell("ListLength", [](B b, Node node) {
        return b.add("Cast", {b.add("SequenceLength", {node.input(0)})}, {{"to", DType::i32}});
      })};
}

// With nothing dead, they only order nodes that have no effects.
bool drop_controls(Rewriter&, Node node) {
  if (node.control_inputs().empty()) return false;
  Builder::set_control_inputs(node, {});
  return true;
}

void lower_to_onnx(const PassRun& run) {
  const auto metadata = metadata_of(run.graph());
  if (metadata.contains("opset")) return;  // It came from ONNX.
  set_metadata(run.graph(), target_opset_key, cat(default_written_opset));
  if (has_dead_values(run.graph())) return;

  run.apply({{"", drop_controls, "control inputs"}});
  run.apply({respell("ListScatter", unstack)});
  std::vector<Rule> rules{{"While", lower_while},
                          {"Case", lower_case},
                          {"", widen_indices, "int64"},
                          respell("Equal", compare_length),
                          respell("Truth", truth),
                          respell("ReduceMax", reduce_as_integers),
                          respell("ReduceMin", reduce_as_integers),
                          respell("Conv", state_pads),
                          respell("ConstantOfShape", fill)};
  for (const auto& more : {list_rules(), axis_order_rules()}) rules.append_range(more);
  run.apply(rules);
}

}  // namespace
}  // namespace graft

GRAFT_PLUGIN(registry) {
  registry.add(
      graft::before_layouts({.name = "lower-to-onnx",
                             .summary = "Spells Graft's own ops and axis orders with ONNX's",
                             .run = graft::lower_to_onnx}));
}
