#include "chain.h"

#include <unordered_map>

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

}  // namespace

std::optional<Operation> operation_of(Node node) {
  using enum Opcode;
  static const std::unordered_map<std::string_view, Opcode> plain{{"Add", add},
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
                                                                  {"Mish", mish}};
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
  if (node.is("Elu")) return Operation{elu, node.real("alpha")};
  if (node.is("Swish")) return Operation{swish, node.real("alpha")};
  if (node.is("HardSigmoid")) return Operation{hard_sigmoid, node.real("alpha"), node.real("beta")};
  if (node.is("Gelu")) return Operation{node.text("approximate") == "tanh" ? gelu_tanh : gelu};
  return std::nullopt;
}

std::vector<Value> operands_of(Node node) {
  return operation_of(node)->code <= Opcode::prelu ? node.inputs() : std::vector{node.input(0)};
}

Chain::Chain(std::span<const Node> nodes, std::vector<Value>& externals) {
  require(nodes.size() <= longest, "the group has too many element-wise nodes");
  std::unordered_map<Value, size_t> temporaries;
  for (const Node node : nodes) {
    Instruction instruction{operation_of(node).value(), {}, {}, instructions_.size()};
    const auto source_of = [&](Value value) -> Source {
      if (const auto found = temporaries.find(value); found != temporaries.end()) {
        if (value.use_count() == 1) instruction.temporary = found->second;
        return {false, found->second};
      }
      const size_t index = std::find(externals.begin(), externals.end(), value) - externals.begin();
      if (index == externals.size()) externals.push_back(value);
      return {true, index};
    };
    const std::vector<Value> operands = operands_of(node);
    instruction.a = source_of(operands.front());
    instruction.b = source_of(operands.back());
    temporaries[node.output()] = instruction.temporary;
    instructions_.push_back(instruction);
  }
}

void Chain::run(const Externals& externals, float* output, int64_t output_stride, int64_t rows,
                int64_t columns) const {
  constexpr int64_t piece = 1024;
  // After the temporaries come two for gathering operands whose columns are not adjacent.
  alignas(64) std::array<std::array<float, piece>, longest + 2> storage;
  const int64_t piece_rows = rows == 1 ? 1 : std::max<int64_t>(piece / columns, 1);
  for (int64_t row = 0; row < rows; row += piece_rows) {
    for (int64_t column = 0; column < columns; column += piece) {
      const int64_t height = std::min(piece_rows, rows - row);
      const int64_t width = std::min(piece, columns - column);
      const auto fetch = [&](Source source, float* spare) -> Rows {
        if (!source.is_external) return {storage[source.index].data(), width, 1};
        const auto [data, stride, step] = externals[source.index];
        const float* corner = data + row * stride + column * step;
        if (step <= 1) return {corner, stride, step};
        if (stride == 1) {
          transpose(corner, step, width, height, spare, width);
        } else {
          for (int64_t r = 0; r < height; ++r)
            for (int64_t c = 0; c < width; ++c)
              spare[r * width + c] = corner[r * stride + c * step];
        }
        return {spare, width, 1};
      };
      for (const Instruction& instruction : instructions_) {
        const bool is_last = &instruction == &instructions_.back();
        const Rows a = fetch(instruction.a, storage[longest].data());
        const Rows b = instruction.operation.code <= Opcode::prelu
                           ? fetch(instruction.b, storage[longest + 1].data())
                           : a;
        float* to =
            is_last ? output + row * output_stride + column : storage[instruction.temporary].data();
        const int64_t to_stride = is_last ? output_stride : width;
        const auto is_dense = [&](const Rows& x) { return x.stride == x.step * width; };
        if (to_stride == width && is_dense(a) && is_dense(b)) {
          apply_operation(instruction.operation, a, b, to, 0, 1, height * width);
        } else {
          apply_operation(instruction.operation, a, b, to, to_stride, height, width);
        }
      }
    }
  }
}

}  // namespace graft::simd
