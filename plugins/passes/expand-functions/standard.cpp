// ONNX's functions and optimisers, apart from the layers of language models.
#include <numbers>

#include "expansions.h"

namespace graft::functions {
namespace {

Exprs mean_variance_normalization(const Function& f) {
  const auto mean = [&](const Expr& x) { return op("ReduceMean", {x, Sizes(f.ints("axes"))}); };
  const Expr x = widened(f[0]);
  const Expr centred = x - mean(x);
  const Expr deviation = op("Sqrt", {mean(centred * centred)});
  return {cast(centred / (deviation + f.real("epsilon")), f[0].dtype())};
}

Exprs bernoulli(const Function& f) {
  Attributes settings = f.node().attributes();
  const Expr drawn = op("RandomUniformLike", {f[0]}, settings.set({"dtype", DType::f64}));
  return {cast(drawn < cast(f[0], DType::f64), f.node().output().dtype())};
}

// A negative margin crops. Division rounds toward zero, so an odd element falls at the end.
Exprs center_crop_pad(const Function& f) {
  const Expr shape = op("Shape", {f[0]});
  const Expr axes = f.has("axes") ? as_expr(Sizes(f.ints("axes")), shape) : Expr();
  const Expr growth = cast(f[1], DType::i64) - (axes ? gather(shape, axes) : shape);
  const Expr before = growth / 2;
  return {op("Pad", {f[0], list({before, growth - before}), Expr(), axes})};
}

// The sum of theta's columns, weighted by (x, y, 1) or by (x, y, z, 1).
Exprs affine_grid(const Function& f) {
  const Dim known = f.node().output().type().dim(-1);
  if (!known.is_static()) return {};
  const int64_t axes = known.value();
  const auto column = [&](int64_t index) {
    Sizes shape = Sizes::filled(axes + 2, 1);
    shape[0] = 0;
    shape.back() = axes;
    return reshape(slice(f[0], 2, index, index + 1), shape);
  };
  Expr grid = column(axes);
  for (int64_t axis = 0; axis < axes; ++axis) {
    const Expr size = gather(f[1], Sizes{-1 - axis});
    const Expr span = f.flag("align_corners") ? op("Max", {size - 1, 1}) : size;
    const Expr centres = cast(iota(size) * 2 + 1 - size, grid.dtype()) / cast(span, grid.dtype());
    Sizes shape = Sizes::filled(axis + 2, 1);
    shape[0] = -1;
    // Repeating a column along the width gives the arithmetic long rows.
    const Expr factors = op("Expand", {column(axis), list({gather(f[1], Sizes{-1}), 1})});
    grid = grid + reshape(centres, shape) * factors;
  }
  return {grid};
}

// a0 - a1 * cos(t) + a2 * cos(2t), for t from 0 to 2 pi.
Exprs cosine_window(const Function& f, double a0, double a1, double a2) {
  const Expr size = cast(f[0], DType::i64);
  const Expr period = cast(f.flag("periodic") ? size : size - 1, DType::f64);
  const Expr t = cast(iota(size), DType::f64) * (2 * std::numbers::pi) / period;
  const Expr window = a0 - a1 * op("Cos", {t}) + a2 * op("Cos", {t * 2});
  return {cast(window, f.node().output().dtype())};
}

Expr negative_log_likelihood(const Function& f, const Expr& log_probabilities) {
  Expr labels = cast(f[1], DType::i64);
  const Expr ignored = f.has("ignore_index") ? equal(labels, f.integer("ignore_index")) : Expr();
  const auto unless_ignored = [&](const Expr& x) { return ignored ? where(ignored, 0, x) : x; };
  labels = unless_ignored(labels);

  const Expr picked = squeeze(
      op("GatherElements", {log_probabilities, unsqueeze(labels, {1})}, {{"axis", 1}}), {1});
  const Expr weights = f[2] ? gather(f[2], labels) : filled(op("Shape", {labels}), 1, picked);
  const Expr losses = unless_ignored(-picked * weights);
  if (f.text("reduction") == "none") return losses;
  const auto total = [](const Expr& x) { return op("ReduceSum", {x}, {{"keepdims", 0}}); };
  if (f.text("reduction") == "sum") return total(losses);
  return total(losses) / total(unless_ignored(weights));
}

Exprs softmax_cross_entropy_loss(const Function& f) {
  const Expr log_probabilities = op("LogSoftmax", {f[0]}, {{"axis", 1}});
  return {negative_log_likelihood(f, log_probabilities), log_probabilities};
}

// One tensor's share of an optimiser's inputs.
struct Parameter {
  Expr rate, step;
  Expr x;
  Expr gradient;  // With that of the regulariser.
  Exprs states;
};

// The inputs are the rate, the step, all tensors, all gradients, then all of each kind of state.
// The outputs are the tensors and the states, in the same order.
template <size_t States, Exprs (*Update)(const Function&, const Parameter&)>
Exprs optimizer(const Function& f) {
  const size_t count = (f.node().input_count() - 2) / (States + 2);
  Exprs outputs(count * (States + 1));
  for (size_t i = 0; i < count; ++i) {
    const auto input = [&](size_t kind) { return f[2 + kind * count + i]; };
    const Expr x = input(0);
    Parameter parameter{cast(f[0], x.dtype()), cast(f[1], x.dtype()), x,
                        x * f.real("norm_coefficient") + input(1)};
    for (size_t state = 0; state < States; ++state) parameter.states.push_back(input(2 + state));
    const Exprs updated = Update(f, parameter);
    for (size_t kind = 0; kind <= States; ++kind) outputs[kind * count + i] = updated[kind];
  }
  return outputs;
}

Exprs adagrad(const Function& f, const Parameter& p) {
  const Expr rate = p.rate / (1 + p.step * f.real("decay_factor"));
  const Expr squares = p.states[0] + p.gradient * p.gradient;
  return {p.x - rate * p.gradient / (op("Sqrt", {squares}) + f.real("epsilon")), squares};
}

Exprs momentum(const Function& f, const Parameter& p) {
  const float alpha = f.real("alpha");
  const Expr share = where(p.step > 0, as_expr(f.real("beta"), p.x), 1);
  const Expr velocity = alpha * p.states[0] + share * p.gradient;
  const Expr direction = f.text("mode") == "nesterov" ? p.gradient + alpha * velocity : velocity;
  return {p.x - p.rate * direction, velocity};
}

Exprs adam(const Function& f, const Parameter& p) {
  const double alpha = f.real("alpha");
  const double beta = f.real("beta");
  const Expr mean = alpha * p.states[0] + (1 - alpha) * p.gradient;
  const Expr squares = beta * p.states[1] + (1 - beta) * p.gradient * p.gradient;
  const Expr unbiasing =
      op("Sqrt", {1 - op("Pow", {beta, p.step})}) / (1 - op("Pow", {alpha, p.step}));
  const Expr rate = p.rate * where(p.step > 0, unbiasing, 1);
  const Expr x = p.x - rate * mean / (op("Sqrt", {squares}) + f.real("epsilon"));
  return {(1 - f.real("norm_coefficient_post")) * x, mean, squares};
}

// For each group, the weights times the columns: [M/g, K] @ [N, g, K, outputs].
Exprs deform_conv(const Function& f) {
  const int64_t groups = f.integer("group");
  const Expr planes =
      op("graft.DeformedColumns", {f[0], f[1], f[2], Expr(), f[4]}, f.node().attributes());
  const Expr spatial = op("Shape", {planes}, {{"start", 2}});
  const Expr columns =
      reshape(planes, list({0, groups, dim(planes, 1) / groups, op("ReduceProd", {spatial})}));
  const Expr weights = reshape(f[1], list({groups, -1, dim(columns, 2)}));
  const Expr bias = f[3] ? reshape(f[3], Sizes{groups, -1, 1}) : Expr();
  const Expr shape = list({0, dim(f[1], 0), spatial});
  return {reshape(plus(matmul(weights, columns), bias), shape)};
}

}  // namespace

void add_standard_expansions(Expansions& table) {
  table["AffineGrid"] = affine_grid;
  table["Bernoulli"] = bernoulli;
  table["CenterCropPad"] = center_crop_pad;
  table["DeformConv"] = deform_conv;
  table["MeanVarianceNormalization"] = mean_variance_normalization;

  table["BlackmanWindow"] = [](const Function& f) { return cosine_window(f, 0.42, 0.5, 0.08); };
  table["HannWindow"] = [](const Function& f) { return cosine_window(f, 0.5, 0.5, 0); };
  table["HammingWindow"] = [](const Function& f) {
    return cosine_window(f, f.real("alpha"), f.real("beta"), 0);
  };

  table["NegativeLogLikelihoodLoss"] = [](const Function& f) {
    return Exprs{negative_log_likelihood(f, f[0])};
  };
  table["SoftmaxCrossEntropyLoss"] = softmax_cross_entropy_loss;
  table["ai.onnx.preview.training.Adagrad"] = optimizer<1, adagrad>;
  table["ai.onnx.preview.training.Adam"] = optimizer<2, adam>;
  table["ai.onnx.preview.training.Momentum"] = optimizer<1, momentum>;
}

}  // namespace graft::functions
