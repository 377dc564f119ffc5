// Element-wise arithmetic on two or more operands.
#include "basic/formulas.h"
#include "basic/map.h"

namespace graft::generic::basic {
namespace {

[[noreturn, gnu::noinline]] void refuse_zero() { fail("an integer is divided by zero"); }

// The lowest integer over -1 traps, as a zero divisor does.
constexpr auto divide = []<class T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) refuse_zero();
    if (std::is_signed_v<T> && b == T(-1)) return negate(a);
  }
  return a / b;
};

// Doubles divide these exactly, and in vectors.
void divide_int32(const void* dividends, const void* divisors, void* out, int64_t count,
                  Coefficients) {
  const auto* a = static_cast<const int32_t*>(dividends);
  const auto* b = static_cast<const int32_t*>(divisors);
  in_wide_vectors([=] {
    int32_t zeros = 0;
    for (int64_t i = 0; i < count; ++i) zeros |= b[i] == 0 ? 1 : 0;
    if (zeros != 0) refuse_zero();
    for (int64_t i = 0; i < count; ++i) {
      const double quotient = static_cast<double>(a[i]) / b[i];
      static_cast<int32_t*>(out)[i] = static_cast<int32_t>(quotient < 0x1p31 ? quotient : -0x1p31);
    }
  });
}

Function division(DType dtype) {
  return dtype == DType::i32 ? Function{divide_int32, dtype, dtype} : on_numbers(divide)(dtype);
}

// Has the dividend's sign.
constexpr auto truncated_mod = []<class T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    return subtract(a, multiply(divide(a, b), b));
  } else {
    // Far faster than fmod, and exact as long as a double holds the quotient times b.
    if (std::is_same_v<T, float> && std::abs(a) < std::abs(b) * T(0x1p28) && std::isfinite(b)) {
      const auto quotient = static_cast<int32_t>(double{a} / b);
      return std::copysign(static_cast<T>(a - quotient * double{b}), a);
    }
    return std::fmod(a, b);
  }
};

// Has the divisor's sign.
constexpr auto floored_mod = []<class T>(T a, T b) -> T {
  const T rest = truncated_mod(a, b);
  if constexpr (std::is_floating_point_v<T>)
    if (rest == 0) return std::copysign(rest, b);
  return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
};

constexpr auto float_power = [](auto base, auto exponent) { return std::pow(base, exponent); };

constexpr auto integer_power = [](int64_t base, int64_t exponent) {
  if (exponent < 0) base = divide(int64_t{1}, base);
  int64_t result = 1;
  for (auto bits = static_cast<uint64_t>(absolute(exponent)); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = multiply(result, base);
    base = multiply(base, base);
  }
  return result;
};

void prepare_pow(const Preparation& op) {
  const DType base = op.input(0).dtype();
  const DType exponent = op.input(1).dtype();
  if (is_integer(base) && is_integer(exponent))
    return prepare_map(op, function_of<decltype(integer_power), int64_t>());
  prepare_map(op, on_floats(float_power)(base == exponent ? base : DType::f64));
}

// Combines the running result, which starts as input 0, with one more input.
struct Stage {
  Function function;
  size_t input;
};

void prepare_stages(const Preparation& op, const std::vector<Stage>& stages) {
  if (stages.empty()) return op.view(0, 0);
  std::vector<std::pair<Map, size_t>> maps;
  maps.reserve(stages.size());
  for (const auto& [function, input] : stages) {
    const Tensor result = maps.empty() ? op.input(0) : op.output();
    maps.emplace_back(Map(function, result, op.input(input), op.output()), input);
  }
  op.run([maps = std::move(maps)](const Call& call) {
    const std::byte* result = call.input(0).data();
    for (const auto& [map, input] : maps) {
      map(result, call.input(input).data(), call);
      result = call.output().data();
    }
  });
}

std::vector<Stage> fold_stages(const Preparation& op, Formula formula) {
  std::vector<Stage> stages;
  stages.reserve(op.input_count());
  for (size_t i = 1; i < op.input_count(); ++i) stages.push_back({formula(op.output().dtype()), i});
  return stages;
}

KernelEntry fold_entry(Formula formula) {
  return {[formula](Node) {
    return prepared_by(
        [formula](const Preparation& op) { prepare_stages(op, fold_stages(op, formula)); });
  }};
}

void prepare_mean(const Preparation& op) {
  Function average =
      on_floats([](auto x, auto count, auto) { return x / count; })(op.output().dtype());
  average.coefficients = {static_cast<float>(op.input_count())};
  std::vector<Stage> stages = fold_stages(op, on_numbers(add));
  stages.push_back({average, 0});
  prepare_stages(op, stages);
}

void prepare_clip(const Preparation& op) {
  const DType dtype = op.output().dtype();
  std::vector<Stage> stages;
  if (op.input(1)) stages.push_back({on_numbers(maximum)(dtype), 1});
  if (op.input(2)) stages.push_back({on_numbers(minimum)(dtype), 2});
  prepare_stages(op, stages);
}

}  // namespace

void add_arithmetic_kernels(KernelTable& table) {
  table["Add"] = map_entry(on_numbers(add));
  table["Sub"] = map_entry(on_numbers(subtract));
  table["Mul"] = map_entry(on_numbers(multiply));
  table["Div"] = map_entry(division);
  table["Mod"] = {[](Node node) {
    return map_kernel(node.flag("fmod") ? on_numbers(truncated_mod) : on_numbers(floored_mod));
  }};
  table["PRelu"] =
      map_entry(on_numbers([](auto x, auto slope) { return x >= 0 ? x : multiply(x, slope); }));
  table["Pow"] = entry_for(prepare_pow);
  table["Min"] = fold_entry(on_numbers(minimum));
  table["Max"] = fold_entry(on_numbers(maximum));
  table["Sum"] = fold_entry(on_numbers(add));
  table["Mean"] = entry_for(prepare_mean);
  table["Clip"] = entry_for(prepare_clip);
}

}  // namespace graft::generic::basic
