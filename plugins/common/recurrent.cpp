#include "common/recurrent.h"

#include <cctype>
#include <cmath>

namespace graft {
namespace {

using Kind = GateActivation::Kind;

// An activation with a default alpha or beta takes the next one of the node's lists.
struct KnownActivation {
  std::string_view name;
  Kind kind;
  std::optional<float> alpha;
  std::optional<float> beta;
};

constexpr auto known_activations = std::to_array<KnownActivation>({
    {"relu", Kind::relu},
    {"tanh", Kind::tanh},
    {"sigmoid", Kind::sigmoid},
    {"affine", Kind::affine, 1.0F, 0.0F},
    {"leakyrelu", Kind::leaky_relu, 0.01F},
    {"thresholdedrelu", Kind::thresholded_relu, 1.0F},
    {"scaledtanh", Kind::scaled_tanh, 1.0F, 1.0F},
    {"hardsigmoid", Kind::hard_sigmoid, 0.2F, 0.5F},
    {"elu", Kind::elu, 1.0F},
    {"softsign", Kind::softsign},
    {"softplus", Kind::softplus},
});

const KnownActivation& find_activation(const std::string& name) {
  std::string lower = name;
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  for (const KnownActivation& known : known_activations)
    if (known.name == lower) return known;
  fail("there is no activation \"", name, '"');
}

float take(std::span<const float>& values, std::optional<float> fallback) {
  if (!fallback || values.empty()) return fallback.value_or(0);
  const float value = values.front();
  values = values.subspan(1);
  return value;
}

std::vector<GateActivation> read_activations(const AttributeSource& attributes) {
  auto alphas = attributes.reals("activation_alpha");
  auto betas = attributes.reals("activation_beta");
  std::vector<GateActivation> activations;
  for (const std::string& name : attributes.texts("activations")) {
    const KnownActivation& known = find_activation(name);
    activations.push_back({known.kind, take(alphas, known.alpha), take(betas, known.beta)});
  }
  return activations;
}

struct KnownCell {
  std::string_view op;
  Recurrence::Cell cell;
  int64_t gates;
  size_t activation_count;
  std::array<Kind, 3> activations;
};

// In the order of Recurrence::Cell.
constexpr auto known_cells = std::to_array<KnownCell>({
    {"RNN", Recurrence::Cell::rnn, 1, 1, {Kind::tanh}},
    {"GRU", Recurrence::Cell::gru, 3, 2, {Kind::sigmoid, Kind::tanh}},
    {"LSTM", Recurrence::Cell::lstm, 4, 3, {Kind::sigmoid, Kind::tanh, Kind::tanh}},
});

const KnownCell& find_cell(std::string_view op) {
  for (const KnownCell& known : known_cells)
    if (known.op == op) return known;
  fail(op, " is not a recurrent op");
}

}  // namespace

double GateActivation::operator()(double x) const {
  switch (kind) {
    case Kind::relu: return std::max(x, 0.0);
    case Kind::tanh: return std::tanh(x);
    case Kind::sigmoid: return 1 / (1 + std::exp(-x));
    case Kind::affine: return alpha * x + beta;
    case Kind::leaky_relu: return x < 0 ? alpha * x : x;
    case Kind::thresholded_relu: return x > alpha ? x : 0;
    case Kind::scaled_tanh: return alpha * std::tanh(beta * x);
    case Kind::hard_sigmoid: return std::clamp(alpha * x + beta, 0.0, 1.0);
    case Kind::elu: return x < 0 ? alpha * std::expm1(x) : x;
    case Kind::softsign: return x / (1 + std::abs(x));
    default: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
  }
}

Recurrence::Recurrence(std::string_view op, const AttributeSource& attributes)
    : cell(find_cell(op).cell),
      gates(find_cell(op).gates),
      direction(attributes.choice<Direction>("direction", {"forward", "reverse", "bidirectional"})),
      batch_first(attributes.flag("layout")),
      input_forget(attributes.is_set("input_forget")),
      linear_before_reset(attributes.is_set("linear_before_reset")),
      activations(read_activations(attributes)),
      has_default_activations(true) {
  if (attributes.has("clip")) clip = attributes.real("clip");
  require(clip.value_or(0) >= 0, "attribute \"clip\" is negative");

  const KnownCell& known = find_cell(op);
  const size_t needed = known.activation_count * directions();
  require(activations.empty() || activations.size() >= needed, "attribute \"activations\" has ",
          activations.size(), " entries; it needs ", needed);
  for (size_t i = 0; i < needed; ++i) {
    const Kind usual = known.activations[i % known.activation_count];
    if (i == activations.size()) activations.push_back({usual});
    if (activations[i].kind != usual) has_default_activations = false;
  }
}

std::span<const GateActivation> Recurrence::activations_of(int64_t index) const {
  const size_t count = known_cells[static_cast<size_t>(cell)].activation_count;
  return std::span(activations).subspan(index * count, count);
}

}  // namespace graft
