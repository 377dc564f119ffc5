// LinearClassifier and LinearRegressor.
#include "linear.h"

namespace graft::ml {
namespace {

std::vector<float> intercepts_of(Node node, size_t rows) {
  std::vector<float> intercepts = floats_of(node, "intercepts");
  intercepts.resize(rows);
  return intercepts;
}

int64_t classifier_rows(const auto& node) {
  const int64_t classes = labels_of(node).size();
  const int64_t rows = std::ssize(node.reals("intercepts"));
  require(rows == 0 || rows == classes || (rows == 1 && classes == 2), "it has ", rows,
          " intercepts for ", classes, " classes");
  return rows > 0 ? rows : classes;
}

void infer_linear_classifier(const Inference& op) {
  set_classifier_outputs(op, labels_of(op).size());
  require_matrix(op, "coefficients", classifier_rows(op));
}

Kernel compile_linear_classifier(Node node) {
  return classifier_kernel(node, intercepts_of(node, classifier_rows(node)));
}

void infer_linear_regressor(const Inference& op) {
  const int64_t targets = op.integer("targets");
  const Dim rows = row_count(numbers_input(op));
  require_matrix(op, "coefficients", targets);
  if (!op.reals("intercepts").empty()) require_size(op, "intercepts", targets);
  op.set_output(0, {DType::f32, {rows, targets}});
}

Kernel compile_linear_regressor(Node node) {
  const size_t targets = node.integer("targets");
  return row_kernel(
      {node.reals("coefficients"), targets}, targets,
      [intercepts = intercepts_of(node, targets), transform = post_transform_of(node)](
          const Call& call, int64_t row, Floats, std::span<float> sums) {
        const std::span y(call.output().data<float>() + row * sums.size(), sums.size());
        std::ranges::transform(sums, intercepts, y.begin(), std::plus());
        if (transform != Transform::none) apply(transform, y);
      });
}

}  // namespace

Kernel classifier_kernel(Node node, const std::vector<float>& intercepts) {
  const Items labels(labels_of(node));
  const Transform transform = post_transform_of(node);
  return row_kernel({node.reals("coefficients"), intercepts.size()}, labels.size(),
                    [=](const Call& call, int64_t row, Floats, std::span<float> scores) {
                      for (size_t i = 0; i < intercepts.size(); ++i) scores[i] += intercepts[i];
                      const bool is_single = intercepts.size() < scores.size();
                      const int64_t label = is_single ? scores[0] > 0 : place_of_largest(scores);
                      if (is_single) score_both_classes(scores, transform == Transform::none);
                      write_class(call, row, labels, label, transform, scores);
                    });
}

void add_linear_ops(Operators& ops) {
  const Attribute transform{"post_transform", "NONE"};
  ops.push_back({{.name = "LinearClassifier",
                  .outputs = {1, 2},
                  .attributes = {"classlabels_ints", "classlabels_strings", "coefficients",
                                 "intercepts", "multi_class", transform},
                  .infer = infer_linear_classifier},
                 compile_linear_classifier});
  ops.push_back({{.name = "LinearRegressor",
                  .attributes = {"coefficients", "intercepts", transform, {"targets", 1}},
                  .infer = infer_linear_regressor},
                 compile_linear_regressor});
}

}  // namespace graft::ml
