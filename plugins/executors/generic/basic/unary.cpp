// Functions and activations of one operand.
#include <numbers>

#include "basic/formulas.h"
#include "basic/map.h"

namespace graft::generic::basic {
namespace {

constexpr auto sign = []<class T>(T x) -> T {
  if (x > 0) return 1;
  return x == 0 || std::isnan(x) ? x : T(-1);
};

constexpr auto sigmoid = [](auto x) { return 1 / (1 + std::exp(-x)); };

// log(1 + e^x), in a form that cannot overflow.
constexpr auto softplus = []<class T>(T x) {
  return maximum(x, T(0)) + std::log1p(std::exp(-std::abs(x)));
};

constexpr auto hard_sigmoid = []<class T>(T x, T alpha, T beta) {
  return minimum(maximum(alpha * x + beta, T(0)), T(1));
};

constexpr auto selu = [](auto x, auto alpha, auto gamma) {
  return gamma * (x < 0 ? alpha * std::expm1(x) : x);
};

constexpr auto gelu = []<class T>(T x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<T>); };

constexpr auto tanh_gelu = []<class T>(T x) {
  constexpr T root_of_two_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x / 2 * (1 + std::tanh(root_of_two_over_pi * (x + T(0.044715) * x * x * x)));
};

constexpr auto shrink = []<class T>(T x, T bias, T lambd) {
  if (x < -lambd) return x + bias;
  return x > lambd ? x - bias : T(0);
};

template <class F>
KernelEntry float_entry(F formula) {
  return map_entry(on_floats(formula));
}

// The formula's coefficients are these attributes; one that the op lacks is 1.
template <class F>
KernelEntry float_entry(F formula, const char* first, const char* second = nullptr) {
  return {[=](Node node) {
    return map_kernel(on_floats(formula), {node.real(first), second ? node.real(second) : 1});
  }};
}

void add_functions(KernelTable& table) {
  table["Abs"] = map_entry(on_numbers(absolute));
  table["Neg"] = map_entry(on_numbers(negate));
  table["Sign"] = map_entry(on_numbers(sign));
  table["Floor"] = float_entry([](auto x) { return std::floor(x); });
  table["Ceil"] = float_entry([](auto x) { return std::ceil(x); });
  table["Round"] = float_entry([](auto x) { return std::nearbyint(x); });
  table["Reciprocal"] = float_entry([](auto x) { return 1 / x; });
  table["Sqrt"] = float_entry([](auto x) { return std::sqrt(x); });
  table["Exp"] = float_entry([](auto x) { return std::exp(x); });
  table["Log"] = float_entry([](auto x) { return std::log(x); });
  table["Expm1"] = float_entry([](auto x) { return std::expm1(x); });
  table["Log1p"] = float_entry([](auto x) { return std::log1p(x); });
  table["Erf"] = float_entry([](auto x) { return std::erf(x); });
  table["Sin"] = float_entry([](auto x) { return std::sin(x); });
  table["Cos"] = float_entry([](auto x) { return std::cos(x); });
  table["Tan"] = float_entry([](auto x) { return std::tan(x); });
  table["Asin"] = float_entry([](auto x) { return std::asin(x); });
  table["Acos"] = float_entry([](auto x) { return std::acos(x); });
  table["Atan"] = float_entry([](auto x) { return std::atan(x); });
  table["Sinh"] = float_entry([](auto x) { return std::sinh(x); });
  table["Cosh"] = float_entry([](auto x) { return std::cosh(x); });
  table["Tanh"] = float_entry([](auto x) { return std::tanh(x); });
  table["Asinh"] = float_entry([](auto x) { return std::asinh(x); });
  table["Acosh"] = float_entry([](auto x) { return std::acosh(x); });
  table["Atanh"] = float_entry([](auto x) { return std::atanh(x); });
}

void add_activations(KernelTable& table) {
  table["Relu"] = map_entry(on_numbers([]<class T>(T x) { return maximum(x, T(0)); }));
  table["LeakyRelu"] =
      float_entry([](auto x, auto alpha, auto) { return x < 0 ? alpha * x : x; }, "alpha");
  table["ThresholdedRelu"] =
      float_entry([](auto x, auto alpha, auto) { return x > alpha ? x : 0; }, "alpha");
  table["Elu"] = float_entry(selu, "alpha");
  table["Selu"] = float_entry(selu, "alpha", "gamma");
  table["Celu"] = float_entry(
      [](auto x, auto alpha, auto) { return x < 0 ? alpha * std::expm1(x / alpha) : x; }, "alpha");
  table["Sigmoid"] = float_entry(sigmoid);
  table["Swish"] =
      float_entry([](auto x, auto alpha, auto) { return x * sigmoid(alpha * x); }, "alpha");
  table["HardSigmoid"] = float_entry(hard_sigmoid, "alpha", "beta");
  table["HardSwish"] =
      float_entry([]<class T>(T x) { return x * hard_sigmoid(x, T(1) / 6, T(0.5)); });
  table["Softplus"] = float_entry(softplus);
  table["Softsign"] = float_entry([](auto x) { return x / (1 + std::abs(x)); });
  table["Mish"] = float_entry([](auto x) { return x * std::tanh(softplus(x)); });
  table["Shrink"] = float_entry(shrink, "bias", "lambd");
  table["Gelu"] = {[](Node node) {
    return map_kernel(node.text("approximate") == "tanh" ? on_floats(tanh_gelu) : on_floats(gelu));
  }};
}

}  // namespace

void add_unary_kernels(KernelTable& table) {
  add_functions(table);
  add_activations(table);
}

}  // namespace graft::generic::basic
