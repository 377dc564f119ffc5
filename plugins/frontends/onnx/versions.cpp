#include "versions.h"

#include <limits>
#include <unordered_map>
#include <variant>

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
using Rewritten = void (*)(Draft&);

struct Difference {
  std::vector<std::string_view> ops;
  int64_t since;  // The first opset with the newer form.
  std::variant<BecameInput, Dropped, HadDefault, ValueRenamed, OpRenamed, Rewritten> change;
};

// An op's rows apply from top to bottom.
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
  constexpr int64_t removed = std::numeric_limits<int64_t>::max();

  return {
      {{"Concat"}, 4, HadDefault{{"axis", 1}}},
      {{"Reshape"}, 5, BecameInput{"shape", 1}},
      {in_place, 6, Dropped{"consumed_inputs"}},
      {binary, 7, align_second_operand},
      {binary, 7, Dropped{"axis"}},
      {binary, 7, Dropped{"broadcast"}},
      {{"Gemm"}, 7, Dropped{"broadcast"}},
      {{"PRelu"}, 7, align_slope},
      {{"BatchNormalization", "Dropout"}, 7, Dropped{"is_test"}},
      {{"GRU", "LSTM", "RNN"}, 7, Dropped{"output_sequence"}},
      {{"BatchNormalization"}, 9, Dropped{"spatial"}},
      {{"Upsample"}, 9, BecameInput{"scales", 1, Form::real_list}},
      {{"Slice"}, 10, BecameInput{"starts", 1}},
      {{"Slice"}, 10, BecameInput{"ends", 2}},
      {{"Slice"}, 10, BecameInput{"axes", 3}},
      {{"TopK"}, 10, BecameInput{"k", 1, Form::int_in_list}},
      {{"Clip"}, 11, BecameInput{"min", 1, Form::like_data}},
      {{"Clip"}, 11, BecameInput{"max", 2, Form::like_data}},
      {{"Pad"}, 11, BecameInput{"pads", 1}},
      {{"Pad"}, 11, BecameInput{"value", 2, Form::like_data}},
      {{"Resize"}, 11, resize_asymmetrically},
      {{"Dropout"}, 12, BecameInput{"ratio", 1, Form::real_scalar}},
      {{"Resize"}, 13, omit_empty_inputs},
      {{"ReduceSum", "Squeeze", "Unsqueeze"}, 13, BecameInput{"axes", 1}},
      {{"Split"}, 13, BecameInput{"split", 1}},
      {softmaxes, 13, HadDefault{{"axis", 1}}},
      {softmaxes, 13, flatten_from_axis},
      {{"BatchNormalization"}, 14, train_if_statistics_are_wanted},
      {{"RoiAlign"}, 16, HadDefault{{"coordinate_transformation_mode", "output_half_pixel"}}},
      {reductions, 18, BecameInput{"axes", 1}},
      {{"Split"}, 18, count_equal_parts},
      {{"DFT"}, 20, HadDefault{{"axis", 1}}},
      {{"DFT"}, 20, BecameInput{"axis", 2, Form::int_scalar}},
      {{"GridSample"}, 20, ValueRenamed{"mode", "bilinear", "linear"}},
      {{"GridSample"}, 20, ValueRenamed{"mode", "bicubic", "cubic"}},
      {{"GroupNormalization"}, 21, spread_over_channels},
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

struct Apply {
  Draft& node;

  void operator()(const BecameInput& change) const {
    if (!node.attributes.has(change.attribute)) return;
    node.set_input(change.input, as_input(node, change.attribute, change.form));
    node.attributes.erase(change.attribute);
  }
  void operator()(const Dropped& change) const { node.attributes.erase(change.attribute); }
  void operator()(const HadDefault& change) const {
    if (!node.attributes.find(change.attribute.name())) node.attributes.set(change.attribute);
  }
  void operator()(const ValueRenamed& change) const {
    const char* name = change.attribute;
    if (node.attributes.has(name) && node.attributes.text(name) == change.from)
      node.attributes.set({name, change.to});
  }
  void operator()(const OpRenamed& change) const { node.op = change.to; }
  void operator()(Rewritten rewrite) const { rewrite(node); }
};

}  // namespace

void upgrade(Draft& node, int64_t opset) {
  static const auto table = differences();
  static const auto rows_by_op = [] {
    std::unordered_map<std::string_view, std::vector<const Difference*>> rows;
    for (const Difference& row : table)
      for (const auto op : row.ops) rows[op].push_back(&row);
    return rows;
  }();

  const auto rows = rows_by_op.find(node.op);
  if (rows == rows_by_op.end()) return;
  for (const Difference* row : rows->second)
    if (opset < row->since) std::visit(Apply{node}, row->change);
}

}  // namespace graft::onnx
