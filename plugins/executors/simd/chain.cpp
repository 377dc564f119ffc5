#include "chain.h"

#include <unordered_map>

#include "common/convert.h"
#include "image.h"

namespace graft::simd {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

std::optional<Operation> clip_of(Node node) {
  const auto low = node.input(1) ? scalar_of(node.input(1)) : -infinity;
  const auto high = node.input(2) ? scalar_of(node.input(2)) : infinity;
  if (!low || !high) return std::nullopt;
  return Operation{Opcode::clamp, *low, *high};
}

// For the nodes that read or give something other than floats.
std::optional<Operation> mixed_operation_of(Node node) {
  using enum Opcode;
  static const std::unordered_map<std::string_view, Opcode> tests{
      {"Less", less},       {"LessOrEqual", less_or_equal},
      {"Greater", greater}, {"GreaterOrEqual", greater_or_equal},
      {"Equal", equal},     {"IsNaN", is_nan}};
  if (!node.fault().empty() || !node.has_trait(GRAFT_TRAIT_ELEMENTWISE)) return std::nullopt;
  if (node.is("And")) return Operation{min};
  if (node.is("Or")) return Operation{max};
  if (node.is("Not")) return Operation{is_zero};
  const bool reads_floats = is_f32(node.input(0));
  if (node.is("Cast") && reads_floats != is_f32(node.output())) {
    const DType other = (reads_floats ? node.output() : node.input(0)).dtype();
    if (other == DType::f16 || other == DType::boolean || (other == DType::u8 && !reads_floats))
      return Operation{copy};
  }
  if (!reads_floats) return std::nullopt;
  if (const auto found = tests.find(node.op()); found != tests.end())
    return Operation{found->second};
  if (node.is("IsInf") && node.flag("detect_negative") && node.flag("detect_positive"))
    return Operation{is_infinite};
  return std::nullopt;
}

bool selects(Node node) {
  return node.is("Where") && node.fault().empty() && is_f32(node.output());
}

struct Block {
  int64_t row, column, height, width;
};

// The block as floats with a step of 0 or 1, in `spare` unless it already is.
Rows fetch(const Chain::External& external, DType dtype, const Block& block, float* spare) {
  const auto [data, stride, step] = external;
  const auto [row, column, height, width] = block;
  const int64_t offset = row * stride + column * step;
  if (dtype == DType::f32) {
    const float* corner = static_cast<const float*>(data) + offset;
    if (step <= 1) return {corner, stride, step};
    if (stride == 1) {
      transpose(corner, step, width, height, spare, width);
      return {spare, width, 1};
    }
  }
  // What repeats is converted once, and rows that adjoin together.
  const int64_t length = step == 0 ? 1 : width;
  const int64_t lines = stride == 0 ? 1 : height;
  const int64_t together = step <= 1 && stride == length ? lines : 1;
  for (int64_t line = 0; line < lines; line += together) {
    const void* from =
        static_cast<const std::byte*>(data) + (offset + line * stride) * size_of(dtype);
    step <= 1 ? convert_to_floats(dtype, from, together * length, spare + line * length)
              : Converter(dtype, DType::f32)(from, step, spare + line * length, length);
  }
  return {spare, stride == 0 ? 0 : length, std::min<int64_t>(step, 1)};
}

}  // namespace

std::optional<Operation> operation_of(Node node) {
  using enum Opcode;
  static const std::unordered_map<std::string_view, Opcode> plain{
      {"Add", add},
      {"Sum", add},
      {"Sub", subtract},
      {"Mul", multiply},
      {"Div", divide},
      {"Min", min},
      {"Max", max},
      {"PRelu", prelu},
      {"Neg", negate},
      {"Abs", abs},
      {"Sqrt", sqrt},
      {"Reciprocal", reciprocal},
      {"Exp", exp},
      {"Erf", erf},
      {"Tanh", tanh},
      {"Sigmoid", sigmoid},
      {"HardSwish", hard_swish},
      {"Log", log},
      {"Softplus", softplus},
      {"Mish", mish},
      {"Floor", floor},
      {"Ceil", ceil},
      {"Round", round},
      {"Sign", sign},
      {"Sin", sin},
      {"Cos", cos},
      {"Atan", atan},
      {"Softsign", softsign},
  };
  if (!node.fault().empty() || !is_f32(node.output()) || !is_f32(node.input(0)))
    return std::nullopt;
  if (const auto found = plain.find(node.op()); found != plain.end()) {
    if (node.input_count() != (found->second <= prelu ? 2U : 1U)) return std::nullopt;
    return Operation{found->second};
  }
  if (node.is("BiasAdd") && is_nhwc(node)) return Operation{add};
  if (node.is("Relu")) return Operation{clamp, 0, infinity};
  if (node.is("Clip")) return clip_of(node);
  if (node.is("LeakyRelu")) return Operation{leaky_relu, node.real("alpha")};
  if (node.is("Elu")) return Operation{selu, node.real("alpha"), 1};
  if (node.is("Selu")) return Operation{selu, node.real("alpha"), node.real("gamma")};
  if (node.is("Celu") && node.real("alpha") > 0) return Operation{celu, node.real("alpha")};
  if (node.is("ThresholdedRelu")) return Operation{threshold, node.real("alpha")};
  if (node.is("Pow") && scalar_of(node.input(1)) == 3) return Operation{cube};
  if (node.is("Pow") && scalar_of(node.input(1)) == -1) return Operation{reciprocal};
  if (node.is("Swish")) return Operation{swish, node.real("alpha")};
  if (node.is("HardSigmoid")) return Operation{hard_sigmoid, node.real("alpha"), node.real("beta")};
  if (node.is("Gelu")) return Operation{node.text("approximate") == "tanh" ? gelu_tanh : gelu};
  return std::nullopt;
}

std::vector<Value> operands_of(Node node) {
  const bool has_parameters = node.is("Clip") || node.is("Pow");
  return has_parameters ? std::vector{node.input(0)} : node.inputs();
}

bool Chain::takes(Node node) {
  return operation_of(node) || mixed_operation_of(node) || selects(node);
}

bool Chain::ends_with(Node node) { return node.is("Cast") && !is_f32(node.output()); }

DType Chain::dtype_read(Value external) {
  return external.type().constant() ? DType::f32 : external.dtype();
}

Chain::Chain(std::span<const Node> nodes, std::vector<Value>& externals) {
  require(nodes.size() <= longest, "the group has too many element-wise nodes");
  std::unordered_map<Value, size_t> temporaries;
  for (const Node node : nodes) {
    auto operation = operation_of(node);
    if (!operation) operation = mixed_operation_of(node);
    const std::vector<Value> operands = operands_of(node);
    Instruction instruction{operation.value_or(Operation{}), instructions_.size(), operands.size()};
    const auto source_of = [&](Value value) -> Source {
      if (const auto found = temporaries.find(value); found != temporaries.end()) {
        if (value.use_count() == 1) instruction.temporary = found->second;
        return {false, found->second};
      }
      const size_t index = std::find(externals.begin(), externals.end(), value) - externals.begin();
      if (index == externals.size()) externals.push_back(value);
      return {true, index, dtype_read(value)};
    };
    for (size_t i = 0; i < operands.size(); ++i) instruction.sources.at(i) = source_of(operands[i]);
    temporaries[node.output()] = instruction.temporary;
    instructions_.push_back(instruction);
    output_dtype_ = node.output().dtype();
  }
}

void Chain::run(const Externals& externals, void* output, int64_t output_stride, int64_t rows,
                int64_t columns) const {
  constexpr int64_t piece = 1024;
  // After the temporaries comes one for each source that has to be gathered or converted.
  alignas(64) std::array<std::array<float, piece>, longest + 3> storage;
  const auto execute = [&](const Instruction& instruction, const Block& block, float* to,
                           int64_t to_stride) {
    std::array<Rows, 3> x;
    bool is_dense = to_stride == block.width;
    for (size_t i = 0; i < instruction.source_count; ++i) {
      const auto [is_external, index, dtype] = instruction.sources[i];
      x[i] = is_external ? fetch(externals[index], dtype, block, storage[longest + i].data())
                         : Rows{storage[index].data(), block.width, 1};
      is_dense = is_dense && x[i].stride == x[i].step * block.width;
    }
    const int64_t height = is_dense ? 1 : block.height;
    const int64_t width = is_dense ? block.height * block.width : block.width;
    if (instruction.source_count == 3)
      return select_rows(x[0], x[1], x[2], to, to_stride, height, width);
    apply_operation(instruction.operation, x[0], x[instruction.source_count - 1], to, to_stride,
                    height, width);
  };

  const bool converts = output_dtype_ != DType::f32;
  // A lone Cast needs no temporary.
  if (const Instruction& only = instructions_.front(); instructions_.size() == 1 &&
                                                       only.operation.code == Opcode::copy &&
                                                       rows == 1 && externals[0].step == 1)
    return converts ? convert_from_floats(static_cast<const float*>(externals[0].data), columns,
                                          output_dtype_, output)
                    : convert_to_floats(only.sources[0].dtype, externals[0].data, columns,
                                        static_cast<float*>(output));

  const int64_t piece_rows = rows == 1 ? 1 : std::max<int64_t>(piece / columns, 1);
  for (int64_t row = 0; row < rows; row += piece_rows) {
    for (int64_t column = 0; column < columns; column += piece) {
      const Block block{row, column, std::min(piece_rows, rows - row),
                        std::min(piece, columns - column)};
      const int64_t offset = row * output_stride + column;
      for (const Instruction& instruction : instructions_) {
        if (&instruction == &instructions_.back() && !converts) {
          execute(instruction, block, static_cast<float*>(output) + offset, output_stride);
        } else {
          execute(instruction, block, storage[instruction.temporary].data(), block.width);
        }
      }
      if (converts)
        convert_from_floats(storage[instructions_.back().temporary].data(),
                            block.height * block.width, output_dtype_,
                            static_cast<std::byte*>(output) + offset * size_of(output_dtype_));
    }
  }
}

}  // namespace graft::simd
