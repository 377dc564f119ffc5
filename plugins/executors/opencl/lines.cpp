// Reductions, softmaxes and normalisations.
#include "lines.h"

#include "common/attribute_source.h"
#include "common/strided.h"

namespace graft::opencl {
namespace {

constexpr const char* line_prelude = R"(
local float shared[GROUP];
const int own = get_local_id(0), lane = item & (lanes - 1), line = item / lanes;
const bool leads = lane == 0 && line < lines;
#define EACH for (int i = lane; line < lines && i < length; i += lanes)
#define AT(array) array[array##_line + locate(array##_along, i)]
#define COMBINE(value, formula)                                  \
  barrier(CLK_LOCAL_MEM_FENCE);                                  \
  shared[own] = value;                                           \
  barrier(CLK_LOCAL_MEM_FENCE);                                  \
  for (int gap = lanes / 2; gap > 0; gap /= 2) {                 \
    if (lane < gap) {                                            \
      const float a = shared[own], b = shared[own + gap];        \
      shared[own] = formula;                                     \
    }                                                            \
    barrier(CLK_LOCAL_MEM_FENCE);                                \
  }                                                              \
  value = shared[own - lane];
)";

AxisSet axes_from(size_t first) { return AxisSet().set() << first; }

// `term` is a function of the element `b`, `combine` of `a` and `b`, and `finish` of `total`.
struct Reducer {
  const char* start = "0";
  const char* term = "b";
  const char* combine = "a + b";
  const char* finish = "total";
};

const auto& reducers() {
  static const std::unordered_map<std::string_view, Reducer> table{
      {"GlobalAveragePool", {.finish = "total / length"}},
      {"ReduceL1", {.term = "fabs(b)"}},
      {"ReduceL2", {.term = "b * b", .finish = "sqrt(total)"}},
      {"ReduceMax", {.start = "-INFINITY", .combine = "larger(a, b)"}},
      {"ReduceMean", {.finish = "total / length"}},
      {"ReduceMin", {.start = "INFINITY", .combine = "smaller(a, b)"}},
      {"ReduceProd", {.start = "1", .combine = "a * b"}},
      {"ReduceSum", {}},
      {"ReduceSumSquare", {.term = "b * b"}}};
  return table;
}

Kernel compile_reduction(const Group& group) {
  const Node node = group.first();
  const auto [start, term, combine, finish] = reducers().at(node.op());
  Routine& routine = Lines::build(
      group.device, {"x"}, "float* y",
      cat("float total = ", start, ";\n",
          "EACH { const float a = total; float b = AT(x); b = ", term, "; total = ", combine,
          "; }\n", "COMBINE(total, ", combine, ")\n", "if (leads) y[line] = ", finish, ';'));
  const bool is_pool = node.is("GlobalAveragePool");
  const bool may_be_noop = AttributeSource(node).is_set("noop_with_empty_axes");
  return {[=, &routine, &device = group.device, x = group.input(0)](const Preparation& op) {
    const Sizes shape = x.shape(op);
    const Lines lines(device, shape,
                      is_pool
                          ? axes_from(2)
                          : reduced_axes(listed_integers(op.input(1)), may_be_noop, shape.size()));
    op.run([=, &routine, &x, walks = lines.walks(shape)](const Call& call) {
      lines.launch(routine, {{x.data(call), walks}}, {call.output().data()});
    });
  }};
}

// A position travels between the lanes in a float's bits, which no arithmetic touches. NaN wins.
Kernel compile_arg_extreme(const Group& group) {
  const Node node = group.first();
  const bool is_max = node.is("ArgMax");
  const bool takes_last = node.flag("select_last_index");
  const char* extreme = is_max ? "larger" : "smaller";
  const char* pick = takes_last ? "max" : "min";
  Routine& routine =
      Lines::build(group.device, {"x"}, "long* y",
                   cat("float best = ", is_max ? "-" : "", "INFINITY;\n", "EACH best = ", extreme,
                       "(best, AT(x));\n", "COMBINE(best, ", extreme, "(a, b))\n",
                       "int found = ", takes_last ? "0" : "length - 1", ";\n",
                       "EACH if (AT(x) == best || isnan(AT(x))) found = ", pick, "(found, i);\n",
                       "float place = as_float(found);\n", "COMBINE(place, as_float(", pick,
                       "(as_int(a), as_int(b))))\n", "if (leads) y[line] = as_int(place);"));
  return {[&routine, &device = group.device, x = group.input(0),
           axis = node.integer("axis")](const Preparation& op) {
    const Sizes shape = x.shape(op);
    const Lines lines(device, shape, axis_set(std::array{axis}, shape.size()));
    op.run([=, &routine, &x, walks = lines.walks(shape)](const Call& call) {
      lines.launch(routine, {{x.data(call), walks}}, {call.output().data()});
    });
  }};
}

// Next to the 1 of a largest element, small powers would be lost. So those ones are summed apart.
constexpr const char* log_softmax_body = R"(
float largest = -INFINITY, small = 0, ones = 0;
EACH largest = larger(largest, AT(x));
COMBINE(largest, larger(a, b))
EACH { const float shifted = AT(x) - largest; if (shifted == 0) ++ones; else small += exp(shifted); }
COMBINE(small, a + b)
COMBINE(ones, a + b)
EACH AT(y) = AT(x) - largest - log1p(small + (ones - 1));
)";

Kernel compile_softmax(const Group& group) {
  const Node node = group.first();
  Routine& routine = Lines::build(
      group.device, {"x", "y"}, "",
      node.is("Softmax") ? softmax_body("AT(x)", "exp(shifted) / sum") : log_softmax_body);
  return {[&routine, &device = group.device, x = group.input(0),
           axis = node.integer("axis")](const Preparation& op) {
    const Sizes shape = x.shape(op);
    const Lines lines(device, shape, axis_set(std::array{axis}, shape.size()));
    op.run([=, &routine, &x, walks = lines.walks(shape)](const Call& call) {
      lines.launch(routine, {{x.data(call), walks}, {call.output().data(), walks}});
    });
  }};
}

// The mean is found about the line's first element, and the variance about the mean, so that a
// large offset costs no precision.
constexpr const char* normalization_body = R"(
float mean = 0, variance = 0;
const float first = centres && line < lines ? x[x_line] : 0;
EACH mean += AT(x) - first;
COMBINE(mean, a + b)
mean = centres ? mean / length : 0;
EACH { const float deviation = AT(x) - first - mean; variance += deviation * deviation; }
COMBINE(variance, a + b)
const float factor = rsqrt(variance / length + epsilon);
EACH AT(y) = (AT(x) - first - mean) * factor * AT(scale) + (has_bias ? AT(bias) : 0);
)";

Kernel compile_normalization(const Group& group) {
  const Node node = group.first();
  Routine& routine = Lines::build(group.device, {"x", "y", "scale", "bias"},
                                  "float epsilon, int centres, int has_bias", normalization_body);
  const bool is_by_layer = node.has("axis");
  const int64_t axis = is_by_layer ? node.integer("axis") : 2;
  const int64_t groups = node.has("num_groups") ? node.integer("num_groups") : 0;
  const float epsilon = node.real("epsilon");
  const int64_t centres = node.is("RMSNormalization") ? 0 : 1;
  return {[=, &routine, &device = group.device, x = group.input(0), scale = group.input(1),
           bias = group.input(2)](const Preparation& op) {
    Sizes shape = x.shape(op);
    Sizes scale_shape = scale.shape(op);
    Sizes bias_shape = bias.shape(op);
    if (!is_by_layer) {
      const int64_t count = groups > 0 ? groups : shape[1];
      shape = {shape[0], count, shape[1] / count, product(shape.slice(2))};
      scale_shape = bias_shape = {count, shape[2], 1};
    }
    const Lines lines(device, shape, axes_from(normalize_axis(axis, shape.size())));
    op.run([=, &routine, &x, &scale, &bias, walks = lines.walks(shape),
            scales = lines.walks(scale_shape), biases = lines.walks(bias_shape)](const Call& call) {
      lines.launch(routine,
                   {{x.data(call), walks},
                    {call.output().data(), walks},
                    {scale.data(call), scales},
                    {bias.data(call), biases}},
                   {epsilon, centres, int64_t{bias ? 1 : 0}});
    });
  }};
}

}  // namespace

Routine& Lines::build(const Device& device, const std::vector<std::string>& arrays,
                      const std::string& more_parameters, const std::string& body) {
  std::string parameters = "int lines, int length, int lanes, ";
  std::string starts;
  for (const std::string& name : arrays) {
    parameters += cat("float* ", name, ", Walk ", name, "_across, Walk ", name, "_along, ");
    starts += cat("const int ", name, "_line = locate(", name, "_across, line);\n");
  }
  return device.build(parameters + more_parameters, cat(line_prelude, starts, body));
}

// Neighbouring work-items should read neighbouring elements: those of one line if it is dense, and
// else those of neighbouring lines, unless these are too few to fill the device.
Lines::Lines(Device& device, const Sizes& shape, AxisSet along)
    : device_(device),
      shape_(shape),
      along_(along),
      count_(product(picked(shape, false))),
      length_(product(picked(shape, true))) {
  constexpr int64_t enough_items = 4096;
  constexpr int64_t least_share = 4;
  const bool is_dense = walks(shape).along.strides[0] == 1;
  while (lanes_ < device.group_size() && lanes_ * least_share < length_ &&
         (is_dense || count_ * lanes_ < enough_items))
    lanes_ *= 2;
}

Sizes Lines::picked(const Sizes& items, bool along) const {
  Sizes kept;
  for (size_t axis = 0; axis < items.size(); ++axis)
    if (along_[axis] == along) kept.push_back(items[axis]);
  return kept;
}

Lines::Walks Lines::walks(const Sizes& operand) const {
  narrow(product(operand));
  const Sizes strides = broadcast_strides(operand, shape_.size());
  return {{picked(shape_, false), picked(strides, false)},
          {picked(shape_, true), picked(strides, true)}};
}

void Lines::launch(Routine& routine, std::initializer_list<Array> arrays,
                   std::initializer_list<Argument> more) const {
  std::vector<Argument> arguments{count_, length_, lanes_};
  for (const auto& [data, walks] : arrays)
    arguments.insert(arguments.end(), {data, walks.across, walks.along});
  arguments.insert(arguments.end(), more);
  device_.launch(routine, count_ * lanes_, arguments);
}

std::string softmax_body(std::string_view score, std::string_view finish) {
  return cat("#define SCORE (", score, ")\n", R"(
float largest = -INFINITY, sum = 0;
EACH largest = larger(largest, SCORE);
COMBINE(largest, larger(a, b))
EACH sum += exp(SCORE - largest);
COMBINE(sum, a + b)
EACH { const float shifted = SCORE - largest; AT(y) = )",
             finish, "; }");
}

void add_lines(Methods& methods) {
  for (const auto& [op, reducer] : reducers()) methods[op] = {is_all_float, compile_reduction};
  for (const char* op : {"ArgMax", "ArgMin"})
    methods[op] = {[](Node node) { return node.input(0).dtype() == DType::f32; },
                   compile_arg_extreme};
  for (const char* op : {"Softmax", "LogSoftmax"}) methods[op] = {is_all_float, compile_softmax};
  for (const char* op :
       {"LayerNormalization", "RMSNormalization", "InstanceNormalization", "GroupNormalization"})
    methods[op] = {is_all_float, compile_normalization};
}

}  // namespace graft::opencl
