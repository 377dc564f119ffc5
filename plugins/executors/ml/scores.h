// What classifiers and regressors do with one row's raw scores.
#pragma once

#include <cmath>
#include <numbers>

#include "lists.h"
#include "ml.h"

namespace graft::ml {

// With the numbers of TreeEnsemble.
enum class Transform : uint8_t { none, softmax, logistic, softmax_zero, probit };

Transform post_transform_of(const auto& node) {
  return choice_of<Transform>(node, "post_transform",
                              {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

template <class Real>
Real logistic(Real x) {
  return 1 / (1 + std::exp(-x));
}

// sqrt(2) * erfinv(2p - 1), by Winitzki's approximation as in ONNX's reference.
template <class Real>
Real probit(Real p) {
  constexpr double a = 0.147;
  const double x = 2.0 * p - 1;
  const double log = std::log((1 - x) * (1 + x));
  const double b = 2 / (std::numbers::pi * a) + log / 2;
  return static_cast<Real>(std::copysign(std::sqrt(2 * (std::sqrt(b * b - log / a) - b)), x));
}

template <class Real>
void softmax(std::span<Real> scores, bool keeps_zeros) {
  const Real largest = std::ranges::max(scores);
  Real sum = 0;
  for (Real& score : scores)
    sum += score = keeps_zeros && std::abs(score) <= Real{1e-7F} ? 0 : std::exp(score - largest);
  for (Real& score : scores) score /= sum;
}

template <class Real>
void apply(Transform transform, std::span<Real> scores) {
  switch (transform) {
    case Transform::none: return;
    case Transform::softmax: return softmax(scores, false);
    case Transform::softmax_zero: return softmax(scores, true);
    case Transform::logistic:
      std::ranges::transform(scores, scores.begin(), logistic<Real>);
      return;
    case Transform::probit: std::ranges::transform(scores, scores.begin(), probit<Real>); return;
  }
}

// Gives two classes a score each, from the second one's, which comes in scores[0].
template <class Real>
void score_both_classes(std::span<Real> scores, bool is_probability) {
  scores[1] = scores[0];
  scores[0] = is_probability ? 1 - scores[0] : -scores[0];
}

// The first, of several.
template <class T>
int64_t place_of_largest(std::span<T> items) {
  int64_t place = 0;
  auto largest = items[0];
  for (int64_t i = 1; i < std::ssize(items); ++i) {
    place += (i - place) * static_cast<int64_t>(items[i] > largest);  // A branch would mispredict.
    largest = std::max(largest, items[i]);
  }
  return place;
}

List labels_of(const auto& node) {
  const List labels(node, {"classlabels_strings", "classlabels_ints", "classlabels_int64s"});
  require(labels.size() > 0, "it has no class labels");
  return labels;
}

// A label for each row, and `scores` of float32.
inline void set_classifier_outputs(const Inference& op, int64_t scores) {
  const Dim rows = row_count(numbers_input(op));
  op.set_output(0, {labels_of(op).dtype(), {rows}});
  op.set_output(1, {DType::f32, {rows, scores}});
}

// Writes one row of the outputs. The scores are changed.
template <class Real>
void write_class(const Call& call, int64_t row, const Items& labels, int64_t label,
                 Transform transform, std::span<Real> scores) {
  labels.copy(label, call.output(0), row);
  if (!call.output(1)) return;
  if (transform != Transform::none) apply(transform, scores);
  // Unlike a wide copy, this need not wait for the stores that made the scores.
  float* y = call.output(1).data<float>() + row * scores.size();
  for (const Real score : scores) *y++ = static_cast<float>(score);
}

}  // namespace graft::ml
