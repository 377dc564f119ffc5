#include "work.h"

#include <cmath>

namespace graft {
namespace {

constexpr double most_steps = 1 << 30;

// Each element may meet each other one.
constexpr std::string_view quadratic_ops[] = {"AveragePool",
                                              "LpPool",
                                              "MaxPool",
                                              "MaxRoiPool",
                                              "RoiAlign",
                                              "LRN",
                                              "RNN",
                                              "GRU",
                                              "LSTM",
                                              "Attention",
                                              "LinearAttention",
                                              "CausalConvWithState",
                                              "DFT",
                                              "STFT",
                                              "Det",
                                              "NonMaxSuppression",
                                              "TfIdfVectorizer"};

// 1 if it is not known.
double count_of(Value value) {
  if (!value || !value.type().is_static()) return 1;
  double count = 1;
  for (const Dim dim : value.type().shape()) count *= static_cast<double>(dim.value());
  return std::max(count, 1.0);
}

double steps_of(Node node) {
  const std::string_view op = node.op();
  const double first = count_of(node.input(0));
  const Value second = node.input(op.starts_with("QLinear") ? 3 : 1);
  const double result = count_of(node.output());
  // [m,k] [k,n] [m,n]
  if (op == "Gemm" || op == "MatMul" || op == "MatMulInteger" || op == "QLinearMatMul")
    return std::sqrt(first * count_of(second) * result);
  if (op == "Conv" || op == "ConvInteger" || op == "QLinearConv" || op == "DeformConv" ||
      op == "ConvTranspose") {
    const auto filters = static_cast<double>(std::max<int64_t>(second.constant().dim(0), 1));
    return (op == "ConvTranspose" ? first : result) * count_of(second) / filters;
  }
  double sum = result, product = 1;
  for (const Value input : node.inputs()) {
    sum += count_of(input);
    product *= count_of(input);
  }
  if (op == "Einsum") return node.input_count() == 2 ? std::sqrt(product * result) : product;
  return std::ranges::contains(quadratic_ops, op) ? sum * sum : 0;
}

}  // namespace

bool takes_long(Node node) { return steps_of(node) > most_steps; }

}  // namespace graft
