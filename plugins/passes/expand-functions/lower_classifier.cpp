// ai.onnx.ml's LinearClassifier as a matrix product.
#include "expansions.h"

namespace graft::functions {
namespace {

// The forms with one score for two classes, or with a rare transform, keep their own kernel.
Exprs linear_classifier(const Function& f) {
  const std::span<const float> intercepts = f.reals("intercepts");
  const std::span<const float> coefficients = f.reals("coefficients");
  const Ints labels = f.ints("classlabels_ints");
  const std::string_view transform = f.text("post_transform");
  const int64_t classes = std::ssize(labels);
  if (!f[0].type().has_rank(2) || classes == 0 || std::ssize(intercepts) != classes ||
      (transform != "NONE" && transform != "LOGISTIC" && transform != "SOFTMAX"))
    return {};
  const auto constant = [&]<class T>(const Sizes& shape, std::span<const T> items) {
    return f[0].beside(f[0].builder().constant(dtype_of<T>, shape, items.data()));
  };
  const Expr weights = constant({classes, std::ssize(coefficients) / classes}, coefficients);
  const Expr scores = op("Gemm", {f[0], weights, constant({classes}, intercepts)}, {{"transB", 1}});
  const Expr best = op("ArgMax", {scores}, {{"axis", 1}, {"keepdims", 0}});
  return {
      gather(constant({classes}, labels), best),
      transform == "NONE" ? scores : op(transform == "SOFTMAX" ? "Softmax" : "Sigmoid", {scores})};
}

}  // namespace

void add_classifier_lowerings(Expansions& table) {
  table["ai.onnx.ml.LinearClassifier"] = linear_classifier;
}

}  // namespace graft::functions
