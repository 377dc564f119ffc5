// The three ops of tree ensembles. A float64 input is scored in float64, and any other in float32.
#include "forest.h"
#include "scores.h"

namespace graft::ml {
namespace {

constexpr size_t most_inputs = 24;  // Each list may be one.

int64_t target_count(const auto& node) {
  const int64_t count = node.integer("n_targets");
  require(count > 0 && count <= INT32_MAX, "n_targets is ", count);
  return count;
}

template <class Choice>
Choice numbered_choice(Node node, const char* attribute, Choice last) {
  const int64_t number = node.integer(attribute);
  require(number >= 0 && number <= static_cast<int64_t>(last), attribute, " is ", number);
  return static_cast<Choice>(number);
}

std::vector<double> base_values_of(Node node, size_t targets) {
  std::vector<double> values = List(node, {"base_values", "base_values_as_tensor"}).reals();
  require(values.size() <= targets, "it has ", values.size(), " base_values for ", targets,
          " scores");
  return values;
}

// `finish(call, row, scores)` gets the scores with the base values added.
template <class FinishAny>
Kernel ensemble_kernel(Node node, const Ensemble& ensemble, const FinishAny& finish) {
  const std::vector<double> base = base_values_of(node, ensemble.targets);
  return with_real_type(node.input(0).dtype(), [&]<class Real>(Real) {
    return forest_kernel<Real>(
        build_forest<Real>(ensemble),
        [base, finish](const Call& call, int64_t row, std::span<Real> scores) {
          for (size_t i = 0; i < base.size(); ++i) scores[i] += static_cast<Real>(base[i]);
          finish(call, row, scores);
        });
  });
}

Kernel regressor_kernel(Node node, const Ensemble& ensemble, Transform transform) {
  const DType output = node.output().dtype();
  const Converter convert(node.input(0).dtype() == DType::f64 ? DType::f64 : DType::f32, output);
  return ensemble_kernel(node, ensemble, [=](const Call& call, int64_t row, auto scores) {
    apply(transform, scores);
    std::byte* y = call.output().data() + row * scores.size() * size_of(output);
    convert(scores.data(), 1, y, std::ssize(scores));
  });
}

void infer_ensemble(const Inference& op) {
  const Type x = op.input(0).dtype() == DType::f16 ? op.input(0) : numbers_input(op);
  require(is_float(x.dtype()), "its input is ", x.dtype(), ", not a float");
  op.set_output(0, x.with_shape({row_count(x), target_count(op)}));
}

Kernel compile_ensemble(Node node) {
  Ensemble ensemble = read_by_places(node, target_count(node));
  ensemble.aggregate = numbered_choice(node, "aggregate_function", Aggregate::max);
  return regressor_kernel(node, ensemble,
                          numbered_choice(node, "post_transform", Transform::probit));
}

void infer_regressor(const Inference& op) {
  op.set_output(0, {DType::f32, {row_count(numbers_input(op)), target_count(op)}});
}

Kernel compile_regressor(Node node) {
  Ensemble ensemble = read_by_ids(node, "target", target_count(node));
  ensemble.aggregate =
      choice_of<Aggregate>(node, "aggregate_function", {"AVERAGE", "SUM", "MIN", "MAX"});
  return regressor_kernel(node, ensemble, post_transform_of(node));
}

void infer_classifier(const Inference& op) { set_classifier_outputs(op, labels_of(op).size()); }

// Of two classes, exporters give weights to only one id. That score is for the second class: its
// probability if no weight is negative and no logistic follows, and else its margin.
Kernel compile_classifier(Node node) {
  const Items labels(labels_of(node));
  const Transform transform = post_transform_of(node);
  const Ensemble ensemble = read_by_ids(node, "class", labels.size());
  const uint32_t id = ensemble.votes.empty() ? 0 : ensemble.votes.front().target;
  const bool is_single =
      labels.size() == 2 &&
      std::ranges::all_of(ensemble.votes, [&](const auto& vote) { return vote.target == id; });
  const bool is_probability =
      transform != Transform::logistic &&
      std::ranges::none_of(ensemble.votes, [](const auto& vote) { return vote.weight < 0; });
  const bool lacks_other = is_single && id == 0 && base_values_of(node, labels.size()).size() < 2;

  return ensemble_kernel(node, ensemble, [=](const Call& call, int64_t row, auto scores) {
    const int64_t label =
        is_single ? scores[id] > (is_probability ? 0.5 : 0) : place_of_largest(scores);
    if (lacks_other) score_both_classes(scores, is_probability);
    write_class(call, row, labels, label, transform, scores);
  });
}

Attributes with_tree_attributes(Attributes attributes) {
  for (const char* name :
       {"nodes_falsenodeids", "nodes_featureids", "nodes_missing_value_tracks_true",
        "nodes_truenodeids", tensor_attributes})
    attributes.set(name);
  return attributes;
}

Attributes with_id_attributes(Attributes attributes) {
  for (const char* name : {"base_values", "nodes_hitrates", "nodes_modes", "nodes_nodeids",
                           "nodes_treeids", "nodes_values"})
    attributes.set(name);
  attributes.set({"post_transform", "NONE"});
  return with_tree_attributes(std::move(attributes));
}

}  // namespace

void add_tree_ops(Operators& ops) {
  ops.push_back({{.name = "TreeEnsemble",
                  .inputs = {1, most_inputs},
                  .attributes = with_tree_attributes({{"aggregate_function", 1},
                                                      "leaf_targetids",
                                                      "n_targets",
                                                      "nodes_falseleafs",
                                                      "nodes_trueleafs",
                                                      {"post_transform", 0},
                                                      "tree_roots"}),
                  .infer = infer_ensemble},
                 compile_ensemble});
  ops.push_back({{.name = "TreeEnsembleClassifier",
                  .inputs = {1, most_inputs},
                  .outputs = {1, 2},
                  .attributes = with_id_attributes({"class_ids", "class_nodeids", "class_treeids",
                                                    "class_weights", "classlabels_int64s",
                                                    "classlabels_strings"}),
                  .infer = infer_classifier},
                 compile_classifier});
  ops.push_back({{.name = "TreeEnsembleRegressor",
                  .inputs = {1, most_inputs},
                  .attributes = with_id_attributes({{"aggregate_function", "SUM"},
                                                    "n_targets",
                                                    "target_ids",
                                                    "target_nodeids",
                                                    "target_treeids",
                                                    "target_weights"}),
                  .infer = infer_regressor},
                 compile_regressor});
}

}  // namespace graft::ml
