#include "versions.h"

#include <limits>
#include <ranges>
#include <unordered_map>
#include <variant>

#include "common/opsets.h"
#include "rewrites.h"

namespace graft::onnx {
namespace {

// What an attribute's value is, as an input.
enum class Form : uint8_t { int_list, int_scalar, int_in_list, real_list, real_scalar, like_data };

struct BecameInput {
  const char* attribute;
  size_t input;
  Form form = Form::int_list;
};
struct Dropped {
  const char* attribute;
};
// The older op behaved as the newer one does with this value.
struct Gained {
  Attribute attribute;
};
struct GainedInput {
  size_t input;
};
struct HadDefault {
  Attribute attribute;
};
struct ValueRenamed {
  const char* attribute;
  std::string_view from, to;
};
struct OpRenamed {
  const char* to;
};
// With no `undo`, `graft opt` keeps such nodes as they stand in the file.
struct Rewritten {
  Rewritten(void (*read)(Draft&), void (*write)(Draft&) = nullptr) : apply(read), undo(write) {}

  void (*apply)(Draft&);
  void (*undo)(Draft&);
};

struct Difference {
  std::vector<std::string_view> ops;
  int64_t since;  // The first opset with the newer form.
  std::variant<BecameInput, Dropped, Gained, GainedInput, HadDefault, ValueRenamed, OpRenamed,
               Rewritten>
      change;
};

// Reading applies an op's rows from top to bottom, and writing undoes them from bottom to top.
// common/opsets.cpp says when each op first appeared.
std::vector<Difference> differences() {
  const std::vector<std::string_view> binary{"Add", "And", "Div", "Equal", "Greater", "Less",
                                             "Mul", "Or",  "Pow", "Sub",   "Xor"};
  const std::vector<std::string_view> in_place{"Abs",       "Add",         "BatchNormalization",
                                               "Ceil",      "Clip",        "Div",
                                               "Dropout",   "Elu",         "Exp",
                                               "Floor",     "HardSigmoid", "InstanceNormalization",
                                               "LeakyRelu", "Log",         "Max",
                                               "Mean",      "Min",         "Mul",
                                               "Neg",       "PRelu",       "Reciprocal",
                                               "Relu",      "Reshape",     "Selu",
                                               "Sigmoid",   "Sqrt",        "Sub",
                                               "Sum",       "Tanh"};
  const std::vector<std::string_view> reductions{
      "ReduceL1",   "ReduceL2",  "ReduceLogSum", "ReduceLogSumExp", "ReduceMax",
      "ReduceMean", "ReduceMin", "ReduceProd",   "ReduceSumSquare"};
  const std::vector<std::string_view> softmaxes{"Hardmax", "LogSoftmax", "Softmax"};
  const Attribute old_alpha{"alpha", 25.0F / 46}, old_beta{"beta", 21.0F / 46};
  constexpr int64_t removed = std::numeric_limits<int64_t>::max();

  return {
      {{"Pad"}, 2, BecameInput{"paddings", 1}},
      {{"Concat"}, 4, HadDefault{{"axis", 1}}},
      {{"Reshape"}, 5, BecameInput{"shape", 1}},
      {in_place, 6, Dropped{"consumed_inputs"}},
      {{"Selu"}, 6, HadDefault{{"alpha", 1.6732F}}},
      {{"Selu"}, 6, HadDefault{{"gamma", 1.0507F}}},
      {binary, 7, align_second_operand},
      {binary, 7, Dropped{"axis"}},
      {binary, 7, Dropped{"broadcast"}},
      {{"Gemm"}, 7, Dropped{"broadcast"}},
      {{"PRelu"}, 7, align_slope},
      {{"BatchNormalization", "Dropout"}, 7, Dropped{"is_test"}},
      {{"GRU", "LSTM", "RNN"}, 7, Dropped{"output_sequence"}},
      {{"BatchNormalization"}, 9, Rewritten{normalize_each_activation, [](Draft&) {}}},
      {{"BatchNormalization"}, 9, Dropped{"spatial"}},
      {{"Upsample"}, 9, BecameInput{"scales", 1, Form::real_list}},
      {{"Slice"}, 10, BecameInput{"starts", 1}},
      {{"Slice"}, 10, BecameInput{"ends", 2}},
      {{"Slice"}, 10, BecameInput{"axes", 3}},
      {{"Slice"}, 10, GainedInput{4}},
      {{"AveragePool", "MaxPool"}, 10, Gained{{"ceil_mode", 0}}},
      {{"TopK"}, 10, BecameInput{"k", 1, Form::int_in_list}},
      {{"Clip"}, 11, BecameInput{"min", 1, Form::like_data}},
      {{"Clip"}, 11, BecameInput{"max", 2, Form::like_data}},
      {{"OneHot"}, 11, ignore_negative_indices},
      {{"Pad"}, 11, BecameInput{"pads", 1}},
      {{"Pad"}, 11, BecameInput{"value", 2, Form::like_data}},
      {{"Resize"}, 11, resize_asymmetrically},
      {{"Dropout"}, 12, BecameInput{"ratio", 1, Form::real_scalar}},
      {{"Resize"}, 13, Rewritten{omit_empty_inputs, fill_omitted_inputs}},
      {{"ReduceSum"}, 13, Gained{{"noop_with_empty_axes", 0}}},
      {{"ReduceSum", "Squeeze", "Unsqueeze"}, 13, BecameInput{"axes", 1}},
      {{"Split"}, 13, BecameInput{"split", 1}},
      {softmaxes, 13, HadDefault{{"axis", 1}}},
      {softmaxes, 13, Rewritten{flatten_from_axis, require_last_axis}},
      {{"BatchNormalization"},
       14,
       Rewritten{train_if_statistics_are_wanted, leave_training_to_outputs}},
      {{"Reshape"}, 14, Gained{{"allowzero", 0}}},
      {{"Shape"}, 15, Gained{{"start", 0}}},
      {{"Shape"}, 15, Gained{"end"}},
      {{"RoiAlign"}, 16, Gained{{"coordinate_transformation_mode", "output_half_pixel"}}},
      {{"RoiAlign"}, 16, HadDefault{{"coordinate_transformation_mode", "output_half_pixel"}}},
      {reductions, 18, BecameInput{"axes", 1}},
      {reductions, 18, Gained{{"noop_with_empty_axes", 0}}},
      {{"Pad"}, 18, GainedInput{3}},
      {{"Split"}, 18, Rewritten{count_equal_parts, leave_parts_to_outputs}},
      {{"DFT"}, 20, HadDefault{{"axis", 1}}},
      {{"DFT"}, 20, BecameInput{"axis", 2, Form::int_scalar}},
      {{"GridSample"}, 20, ValueRenamed{"mode", "bilinear", "linear"}},
      {{"GridSample"}, 20, ValueRenamed{"mode", "bicubic", "cubic"}},
      {{"GroupNormalization"}, 21, spread_over_channels},
      {{"Attention"}, 25, Gained{{"left_window_size", -1}}},
      {{"Attention"}, 25, Gained{{"right_window_size", -1}}},
      {{"SpaceToDepth"}, 28, Gained{{"mode", "DCR"}}},
      {{"CausalConvWithState"}, 29, Gained{{"dilation", 1}}},
      {{"HammingWindow"}, 29, Gained{old_alpha}},
      {{"HammingWindow"}, 29, Gained{old_beta}},
      {{"HammingWindow"}, 29, HadDefault{old_alpha}},
      {{"HammingWindow"}, 29, HadDefault{old_beta}},
      {{"LinearAttention"}, 29, Gained{{"v_num_heads", 0}}},
      {{"MeanVarianceNormalization"}, 29, Gained{{"epsilon", 1e-9F}}},
      {{"Scatter"}, removed, OpRenamed{"ScatterElements"}},
      {{"Upsample"}, removed, OpRenamed{"Resize"}},
      {{"Upsample"}, removed, resize_asymmetrically},
  };
}

Value as_input(const Draft& node, const char* name, Form form) {
  const Attributes& attributes = node.attributes;
  switch (form) {
    case Form::int_list: return node.builder.list(attributes.ints(name));
    case Form::int_scalar: return node.builder.scalar(attributes.integer(name));
    case Form::int_in_list: return node.ints({attributes.integer(name)});
    case Form::real_list: return node.builder.list(attributes.reals(name));
    default: break;
  }
  const Value scalar = node.builder.scalar(attributes.real(name));
  const Value data = node.required_input(0);
  if (form == Form::real_scalar || data.dtype() == DType::f32) return scalar;
  return node.add_step("CastLike", {scalar, data});
}

Attribute as_attribute(Value input, const char* name, Form form) {
  const Tensor tensor = input.constant();
  require(bool(tensor), "its ", name, " must be constant");
  switch (form) {
    case Form::int_list: return {name, Ints(tensor.to_vector<int64_t>())};
    case Form::int_scalar:
    case Form::int_in_list: return {name, tensor.item<int64_t>()};
    case Form::real_list: return {name, std::span<const float>(tensor.to_vector<float>())};
    default: return {name, tensor.item<float>()};
  }
}

struct Apply {
  Draft& node;

  void operator()(const BecameInput& change) const {
    if (!node.attributes.has(change.attribute)) return;
    node.set_input(change.input, as_input(node, change.attribute, change.form));
    node.attributes.erase(change.attribute);
  }
  void operator()(const Dropped& change) const { node.attributes.erase(change.attribute); }
  void operator()(const Gained&) const {}
  void operator()(const GainedInput&) const {}
  void operator()(const HadDefault& change) const {
    if (!node.attributes.find(change.attribute.name())) node.attributes.set(change.attribute);
  }
  void operator()(const ValueRenamed& change) const {
    const char* name = change.attribute;
    if (node.attributes.has(name) && node.attributes.text(name) == change.from)
      node.attributes.set({name, change.to});
  }
  void operator()(const OpRenamed& change) const { node.op = change.to; }
  void operator()(const Rewritten& change) const { change.apply(node); }
};

struct Undo {
  Draft& node;

  void operator()(const BecameInput& change) const {
    if (!node.input(change.input)) return;
    node.attributes.set(as_attribute(node.input(change.input), change.attribute, change.form));
    node.inputs[change.input] = {};
  }
  void operator()(const Dropped&) const {}
  void operator()(const Gained& change) const {
    const std::string& name = change.attribute.name();
    const GraftAttribute* written = node.attributes.find(name);
    require(!written || Attribute(*written) == change.attribute, "it has no attribute ", name);
    node.attributes.erase(name);
  }
  void operator()(const GainedInput& change) const {
    require(!node.input(change.input), "it has no input ", change.input);
  }
  void operator()(const HadDefault& change) const {
    const char* name = change.attribute.name().c_str();
    if (!node.attributes.has(name) && node.origin.has(name))
      node.attributes.set(Attribute(*node.origin.find(name)));
  }
  void operator()(const ValueRenamed& change) const {
    Apply{node}(ValueRenamed{change.attribute, change.to, change.from});
  }
  void operator()(const OpRenamed&) const {}
  void operator()(const Rewritten& change) const {
    require(change.undo != nullptr, "the op has another meaning");
    change.undo(node);
  }
};

std::span<const Difference* const> rows_of(std::string_view op) {
  static const auto table = differences();
  static const auto rows_by_op = [] {
    std::unordered_map<std::string_view, std::vector<const Difference*>> rows;
    for (const Difference& row : table)
      for (const auto name : row.ops) rows[name].push_back(&row);
    return rows;
  }();
  const auto rows = rows_by_op.find(op);
  if (rows == rows_by_op.end()) return {};
  return rows->second;
}

}  // namespace

void upgrade(Draft& node, int64_t opset) {
  for (const Difference* row : rows_of(node.op))
    if (opset < row->since) std::visit(Apply{node}, row->change);
  if (node.op == "Gemm" && opset >= 29) spell_out_unless_matrices(node);
}

void downgrade(Draft& node, int64_t opset) {
  require(opset >= first_opset_of(node.op), "there is no such op");
  for (const Difference* row : std::views::reverse(rows_of(node.op)))
    if (opset < row->since) std::visit(Undo{node}, row->change);
}

bool differs_between(std::string_view op, int64_t older, int64_t newer) {
  return std::ranges::any_of(rows_of(op), [&](const Difference* row) {
    return older < row->since && row->since <= newer;
  });
}

}  // namespace graft::onnx
