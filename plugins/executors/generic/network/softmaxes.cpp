// Ops that normalise each line along one axis: the softmaxes, LpNormalization and Attention.
#include <cmath>

#include "common/heads.h"
#include "common/strided.h"
#include "network/matrix.h"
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

// Next to the 1 of a largest element, small powers would be lost. So those ones are summed apart.
void log_softmax(Line line) {
  shift_below_zero(line);
  double small = 0;
  for (const double x : line) small += x == 0 ? 0 : std::exp(x);
  const double log_sum = std::log1p(small + static_cast<double>(std::ranges::count(line, 0) - 1));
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
  for (const double x : line) sum += P == 1 ? std::abs(x) : x * x;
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

template <class T>
Matrix<T> head_of(Tensor tensor, int64_t item, int64_t head, int64_t heads) {
  const HeadMatrices all(tensor.shape(), heads);
  return {tensor.data<T>() + all.offset(item, head), all.tokens, all.depth, all.token_step, 1};
}

Kernel compile_attention(Node node) {
  const int64_t heads = node.integer("heads");
  const double scale = node.real("scale");
  const bool zeroes_nans = node.flag("zero_nan_rows");
  return float_kernel([=]<class T>(T, const Operands& call) {
    const Tensor mask = call.input(3);
    const Tensor y = call.output();
    const int64_t queries = y.dim(1);
    const int64_t keys = call.input(1).dim(-2);
    std::fill_n(y.data<T>(), y.count(), 0);
    if (keys == 0) return;

    const Sizes steps = broadcast_strides(mask ? mask.dims() : Ints(), 4);
    std::vector<T> weights;
    std::vector<double> line(keys);
    for (int64_t pair = 0; pair < y.dim(0) * heads; ++pair) {
      const int64_t item = pair / heads;
      const int64_t head = pair % heads;
      const auto operand = [&](size_t i) { return head_of<T>(call.input(i), item, head, heads); };
      weights.assign(product(Sizes{queries, keys}), 0);
      multiply_add(operand(0), operand(1).transposed(), weights.data(), keys);
      for (int64_t query = 0; query < queries; ++query) {
        T* row = weights.data() + query * keys;
        const int64_t first = item * steps[0] + head * steps[1] + query * steps[2];
        // Rounded as the separate ops would: a huge mask swallows the score.
        for (int64_t i = 0; i < keys; ++i)
          line[i] =
              static_cast<T>(row[i] * scale) + (mask ? mask.data<T>()[first + i * steps[3]] : 0);
        softmax(line);
        for (int64_t i = 0; i < keys; ++i)
          row[i] = zeroes_nans && std::isnan(line[i]) ? 0 : static_cast<T>(line[i]);
      }
      multiply_add(Matrix<T>::dense(weights.data(), queries, keys), operand(2),
                   const_cast<T*>(head_of<T>(y, item, head, heads).data), y.dim(2));
    }
  });
}

}  // namespace

void add_softmaxes(KernelTable& table) {
  table["Softmax"] = {[](Node node) { return line_kernel(node, softmax); }, takes_floats};
  table["LogSoftmax"] = {[](Node node) { return line_kernel(node, log_softmax); }, takes_floats};
  table["Hardmax"] = {[](Node node) { return line_kernel(node, hardmax); }, takes_floats};
  table["graft.Attention"] = {compile_attention, takes_floats};
  table["LpNormalization"] = {compile_lp_normalization, takes_floats};
}

}  // namespace graft::generic::network
