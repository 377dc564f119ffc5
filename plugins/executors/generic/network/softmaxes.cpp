// Ops that normalise each line along one axis: the softmaxes and LpNormalization.
#include <cmath>

#include "network/network.h"
#include "network/widened.h"

namespace graft::generic::network {
namespace {

using Line = std::span<double>;

// Subtracting the largest element keeps exp from overflowing.
void shift_below_zero(Line line) {
  const double largest = *std::max_element(line.begin(), line.end());
  for (double& x : line) x -= largest;
}

void softmax(Line line) {
  shift_below_zero(line);
  double sum = 0;
  for (double& x : line) sum += x = std::exp(x);
  for (double& x : line) x /= sum;
}

void log_softmax(Line line) {
  shift_below_zero(line);
  double sum = 0;
  for (const double x : line) sum += std::exp(x);
  const double log_sum = std::log(sum);
  for (double& x : line) x -= log_sum;
}

void hardmax(Line line) {
  const auto largest = std::max_element(line.begin(), line.end());
  std::fill(line.begin(), line.end(), 0);
  *largest = 1;
}

template <int P>
void divide_by_norm(Line line) {
  double sum = 0;
  for (const double x : line) sum += std::pow(std::abs(x), P);
  if (sum == 0) return;
  const double norm = std::pow(sum, 1.0 / P);
  for (double& x : line) x /= norm;
}

Kernel line_kernel(Node node, void (*normalize)(Line)) {
  return float_kernel([=, axis = node.integer("axis")]<class T>(T, const Operands& call) {
    const AxisSplit split(call.input(0), axis);
    std::vector<double> line(split.size);
    for (int64_t index = 0; index < split.lines(); ++index) {
      const T* x = call.input(0).data<T>() + split.line_start(index);
      T* y = call.output().data<T>() + split.line_start(index);
      for (int64_t i = 0; i < split.size; ++i) line[i] = x[i * split.inner];
      normalize(line);
      for (int64_t i = 0; i < split.size; ++i) y[i * split.inner] = static_cast<T>(line[i]);
    }
  });
}

Kernel compile_lp_normalization(Node node) {
  return line_kernel(node, node.integer("p") == 1 ? divide_by_norm<1> : divide_by_norm<2>);
}

}  // namespace

void add_softmaxes(KernelTable& table) {
  table["Softmax"] = {[](Node node) { return line_kernel(node, softmax); }, takes_floats};
  table["LogSoftmax"] = {[](Node node) { return line_kernel(node, log_softmax); }, takes_floats};
  table["Hardmax"] = {[](Node node) { return line_kernel(node, hardmax); }, takes_floats};
  table["LpNormalization"] = {compile_lp_normalization, takes_floats};
}

}  // namespace graft::generic::network
