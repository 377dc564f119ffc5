// SVMClassifier and SVMRegressor.
#include "linear.h"

namespace graft::ml {
namespace {

// How a support vector machine compares a row with each of its vectors.
class Similarity {
 public:
  explicit Similarity(Node node)
      : kind_(choice_of<Kind>(node, "kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"})) {
    std::vector<float> parameters = floats_of(node, "kernel_params");
    parameters.resize(3);
    gamma_ = parameters[0];
    offset_ = parameters[1];
    degree_ = parameters[2];
  }

  Matrix vectors_of(Node node, size_t count) const {
    return {node.reals("support_vectors"), count,
            kind_ == Kind::rbf ? Matrix::Term::squared_difference : Matrix::Term::product};
  }

  // Turns that matrix's sums into the kernel function.
  void operator()(std::span<float> results) const {
    if (kind_ == Kind::linear) return;
    if (kind_ == Kind::rbf) {
      for (float& result : results) result = std::exp(-gamma_ * result);
      return;
    }
    const auto finish = [&results, gamma = gamma_, offset = offset_](const auto& function) {
      const auto finish_all = [&](auto part) {
        for (float& result : part) result = function(gamma * result + offset);
      };
      // A loop of fixed length becomes a vector.
      for (; results.size() >= 4; results = results.subspan(4)) finish_all(results.first<4>());
      finish_all(results);
    };
    if (kind_ == Kind::sigmoid) return finish([](float base) { return std::tanh(base); });
    if (degree_ == 2) return finish([](float base) { return base * base; });
    if (degree_ == 3) return finish([](float base) { return base * base * base; });
    finish([&](float base) { return std::pow(base, degree_); });
  }

 private:
  enum class Kind : uint8_t { linear, polynomial, rbf, sigmoid };

  Kind kind_;
  float gamma_, offset_, degree_;
};

void infer_svm_regressor(const Inference& op) {
  op.set_output(0, {DType::f32, {row_count(numbers_input(op)), 1}});
  require_size(op, "rho", 1);
  const int64_t count = op.integer("n_supports");
  if (count == 0) return require_matrix(op, "coefficients", 1);
  require_matrix(op, "support_vectors", count);
  require_size(op, "coefficients", count);
}

// With no support vectors, the coefficients weigh the features themselves.
Kernel compile_svm_regressor(Node node) {
  const Similarity similarity(node);
  const size_t count = node.integer("n_supports");
  return row_kernel(
      similarity.vectors_of(node, count), count,
      [similarity, coefficients = floats_of(node, "coefficients"), rho = node.reals("rho")[0],
       is_one_class = node.flag("one_class"), transform = post_transform_of(node)](
          const Call& call, int64_t row, Floats x, std::span<float> kernels) {
        similarity(kernels);
        float& y = call.output().data<float>()[row];
        y = dot(kernels.empty() ? x : kernels, coefficients.data()) + rho;
        if (is_one_class) y = y > 0 ? 1 : -1;
        apply(transform, std::span(&y, 1));
      });
}

// Wu, Lin and Weng's second method, to LIBSVM's tolerance: the class probabilities `p` that
// minimise p'Qp, given r[i][j] = P(i | i or j).
void couple_pairs(Floats r, std::span<float> p, std::span<float> spare) {
  const size_t k = p.size();
  const std::span<float> q = spare.first(k * k);
  const std::span<float> qp = spare.subspan(k * k, k);
  for (size_t i = 0; i < k; ++i) {
    q[i * k + i] = 0;
    for (size_t j = 0; j < k; ++j) {
      if (j == i) continue;
      q[i * k + i] += r[j * k + i] * r[j * k + i];
      q[i * k + j] = -r[j * k + i] * r[i * k + j];
    }
  }
  const float share = 1 / static_cast<float>(k);
  std::ranges::fill(p, share);
  for (int round = 0; round < 100; ++round) {
    for (size_t i = 0; i < k; ++i) qp[i] = dot(p, &q[i * k]);
    float pqp = dot(p, qp.data());
    if (std::ranges::all_of(qp, [&](float item) { return std::abs(item - pqp) < 0.005F * share; }))
      return;
    for (size_t i = 0; i < k; ++i) {
      const float step = (pqp - qp[i]) / q[i * k + i];
      const float shrink = 1 / (1 + step);
      p[i] += step;
      pqp = (pqp + step * (step * q[i * k + i] + 2 * qp[i])) * shrink * shrink;
      for (size_t j = 0; j < k; ++j) {
        qp[j] = (qp[j] + step * q[i * k + j]) * shrink;
        p[j] *= shrink;
      }
    }
  }
}

// Where each class's support vectors start, and then their number.
std::vector<int64_t> class_starts(const auto& node) {
  std::vector<int64_t> starts{0};
  for (const int64_t count : node.ints("vectors_per_class")) {
    require(count >= 0 && count <= INT32_MAX, "a class has ", count, " support vectors");
    starts.push_back(starts.back() + count);
  }
  return starts;
}

int64_t pair_count(int64_t classes) { return classes * (classes - 1) / 2; }

// One decision for each pair of classes. The class that wins the most is chosen.
class PairwiseSvm {
 public:
  explicit PairwiseSvm(Node node)
      : labels_(labels_of(node)),
        transform_(post_transform_of(node)),
        similarity_(node),
        starts_(class_starts(node)),
        coefficients_(floats_of(node, "coefficients")),
        rho_(floats_of(node, "rho")),
        slopes_(floats_of(node, "prob_a")),
        offsets_(floats_of(node, "prob_b")) {}

  size_t spare_count() const { return starts_.back() + 3 * labels_.size() * (labels_.size() + 1); }

  void operator()(const Call& call, int64_t row, Floats /*x*/, std::span<float> spare) const {
    const auto take = [&](size_t count) {
      return std::exchange(spare, spare.subspan(count)).first(count);
    };
    const int64_t k = labels_.size();
    const std::span<float> kernels = take(starts_.back());
    const std::span<float> wins = take(k);
    std::span<float> scores = take(std::max<int64_t>(pair_count(k), 2));
    const std::span<float> chances = take(k * k);
    similarity_(kernels);
    std::ranges::fill(wins, 0);
    for (int64_t i = 0, pair = 0; i < k; ++i) {
      for (int64_t j = i + 1; j < k; ++j, ++pair) {
        const float decision = weigh(kernels, i, j - 1) + weigh(kernels, j, i) + rho_[pair];
        scores[pair] = decision;
        ++wins[decision > 0 ? i : j];
        if (slopes_.empty()) continue;
        const float chance = logistic(-(decision * slopes_[pair] + offsets_[pair]));
        chances[i * k + j] = std::clamp(chance, 1e-7F, 1 - 1e-7F);
        chances[j * k + i] = 1 - chances[i * k + j];
      }
    }
    if (!slopes_.empty()) {
      scores = scores.first(k);
      couple_pairs(chances, scores, spare);
    } else if (k == 2) {
      score_both_classes(scores, false);
    }
    write_class(call, row, labels_, place_of_largest(wins), transform_, scores);
  }

 private:
  // The kernels of one class's vectors, times their part of a row of the coefficients.
  float weigh(Floats kernels, int64_t label, int64_t row) const {
    return dot(kernels.subspan(starts_[label], starts_[label + 1] - starts_[label]),
               coefficients_.data() + row * kernels.size() + starts_[label]);
  }

  Items labels_;
  Transform transform_;
  Similarity similarity_;
  std::vector<int64_t> starts_;
  std::vector<float> coefficients_, rho_, slopes_, offsets_;
};

void infer_svm_classifier(const Inference& op) {
  const int64_t classes = labels_of(op).size();
  const std::vector<int64_t> starts = class_starts(op);
  const bool has_chances = !op.reals("prob_a").empty();
  const bool scores_pairs = starts.back() > 0 && !has_chances && classes > 2;
  set_classifier_outputs(op, scores_pairs ? pair_count(classes) : classes);
  require_size(op, "rho", 1);
  if (starts.back() == 0) return require_matrix(op, "coefficients", classes);

  require(classes > 1 && std::ssize(starts) == classes + 1, "vectors_per_class does not suit ",
          classes, " classes");
  require_matrix(op, "support_vectors", starts.back());
  require_size(op, "coefficients", (classes - 1) * starts.back());
  require_size(op, "rho", pair_count(classes));
  if (has_chances)
    for (const char* name : {"prob_a", "prob_b"}) require_size(op, name, pair_count(classes));
}

Kernel compile_svm_classifier(Node node) {
  const int64_t count = class_starts(node).back();
  if (count == 0)
    return classifier_kernel(node, std::vector(labels_of(node).size(), node.reals("rho")[0]));
  const PairwiseSvm svm(node);
  return row_kernel(Similarity(node).vectors_of(node, count), svm.spare_count(), svm);
}

}  // namespace

void add_svm_ops(Operators& ops) {
  const Attribute transform{"post_transform", "NONE"};
  const Attribute kernel{"kernel_type", "LINEAR"};
  ops.push_back({{.name = "SVMClassifier",
                  .outputs = {1, 2},
                  .attributes = {"classlabels_ints", "classlabels_strings", "coefficients",
                                 "kernel_params", kernel, transform, "prob_a", "prob_b", "rho",
                                 "support_vectors", "vectors_per_class"},
                  .infer = infer_svm_classifier},
                 compile_svm_classifier});
  ops.push_back({{.name = "SVMRegressor",
                  .attributes = {"coefficients",
                                 "kernel_params",
                                 kernel,
                                 {"n_supports", 0},
                                 {"one_class", 0},
                                 transform,
                                 "rho",
                                 "support_vectors"},
                  .infer = infer_svm_regressor},
                 compile_svm_regressor});
}

}  // namespace graft::ml
