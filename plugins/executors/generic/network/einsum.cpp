// Einsum, two operands at a time, each pair as a batch of matrix products.
#include "common/einsum.h"

#include "common/strided.h"
#include "network/matrix.h"
#include "network/network.h"
#include "network/widened.h"

namespace graft::generic::network {
namespace {

// How far a step along each of `walked` moves. A repeated label walks a diagonal.
Sizes strides_along(std::string_view walked, std::string_view labels, const Sizes& shape) {
  const Sizes own = broadcast_strides(shape, shape.size());
  Sizes strides = Sizes::filled(walked.size(), 0);
  for (size_t axis = 0; axis < labels.size(); ++axis)
    strides[walked.find(labels[axis])] += own[axis];
  return strides;
}

template <class T>
class Contraction {
 public:
  explicit Contraction(const Einsum& einsum) : einsum_(einsum) {}

  void run(const Operands& call) const {
    Term result = operand(call, 0);
    for (size_t i = 1; i < call.input_count(); ++i)
      result = contract(result, operand(call, i), einsum_.needed_after(i));
    const std::vector<T> y = arrange(result, einsum_.output);
    std::copy(y.begin(), y.end(), call.output().data<T>());
  }

 private:
  struct Term {
    std::string labels;
    Sizes shape;
    std::vector<T> elements;
  };

  Sizes sizes(std::string_view labels) const { return sizes_of(einsum_.shape_of(labels)); }

  Term operand(const Operands& call, size_t index) const {
    const auto elements = call.input(index).span<T>();
    return {einsum_.inputs[index], call.input(index).shape(), {elements.begin(), elements.end()}};
  }

  // The term's elements in the order of `labels`, summed over its other labels.
  std::vector<T> arrange(const Term& term, const std::string& labels) const {
    const std::string walked = labels + labels_without(term.labels, labels);
    const StridedWalk<2> walk(sizes(walked), {strides_along(walked, term.labels, term.shape),
                                              strides_along(walked, labels, sizes(labels))});
    std::vector<T> sums(product(sizes(labels)));
    walk.for_each_row([&](const auto& offsets) {
      for (int64_t i = 0; i < walk.row_length(); ++i)
        sums[offsets[1] + i * walk.step(1)] += term.elements[offsets[0] + i * walk.step(0)];
    });
    return sums;
  }

  Term contract(const Term& left, const Term& right, const std::string& needed) const {
    const auto [batch, rows, summed, columns] = EinsumPair(left.labels, right.labels, needed);
    const std::vector<T> a = arrange(left, batch + rows + summed);
    const std::vector<T> b = arrange(right, batch + summed + columns);

    const std::string labels = batch + rows + columns;
    Term result{labels, sizes(labels), std::vector<T>(product(sizes(labels)))};
    const int64_t m = product(sizes(rows));
    const int64_t n = product(sizes(columns));
    const int64_t k = product(sizes(summed));
    for (int64_t i = 0, count = product(sizes(batch)); i < count; ++i) {
      multiply_add(Matrix<T>::dense(a.data() + i * m * k, m, k),
                   Matrix<T>::dense(b.data() + i * k * n, k, n), result.elements.data() + i * m * n,
                   n);
    }
    return result;
  }

  const Einsum& einsum_;
};

Kernel compile_einsum(Node node) {
  const std::string equation(node.text("equation"));
  return ring_kernel([equation]<class T>(T, const Operands& call) {
    std::vector<Shape> shapes(call.input_count());
    for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = call.input(i).dims();
    Contraction<T>(Einsum(equation, shapes)).run(call);
  });
}

}  // namespace

void add_einsum(KernelTable& table) { table["Einsum"] = {compile_einsum, takes_reals}; }

}  // namespace graft::generic::network
