#include "basic/elements.h"

#include <utility>

#include "common/strided.h"

namespace graft::ops::basic {
namespace {

using Inputs = std::span<const Dim>;

bool is_large(Dim dim) { return dim.is_static() && !std::in_range<int32_t>(dim.value()); }

// A tensor's integers wrap around, where a Dim's overflow is an error.
bool may_overflow(Inputs x) { return std::ranges::any_of(x, is_large); }

// Rounds towards zero, which takes knowing the signs.
Dim truncating_div(Dim a, Dim b) {
  const auto sign = [](Dim dim) {
    const auto [least, most] = dim.range();
    if (least >= 0) return 1;
    return most <= 0 ? -1 : 0;
  };
  if (b.is(0) || sign(a) == 0 || sign(b) == 0) return Dim::unknown();
  return floor_div(a * sign(a), b * sign(b)) * (sign(a) * sign(b));
}

// A bool element is 0, 1 or unknown.
Dim negate(Dim truth) { return truth.is_static() ? Dim(truth.is(0)) : Dim::unknown(); }

Dim less(Dim a, Dim b) {
  if (a.range().second < b.range().first) return 1;
  if (a.range().first >= b.range().second) return 0;
  if (is_large(a) || is_large(b)) return Dim::unknown();
  const auto [least, most] = (b - a).range();
  if (least > 0) return 1;
  return most <= 0 ? Dim(0) : Dim::unknown();
}

Dim equal(Dim a, Dim b) {
  if (same(a, b)) return 1;
  return less(a, b).is(1) || less(b, a).is(1) ? Dim(0) : Dim::unknown();
}

Dim both(Dim a, Dim b) {
  if (a.is(0) || b.is(0)) return 0;
  return a.is(1) ? b : Dim::unknown();
}

Dim choose(Dim condition, Dim a, Dim b) {
  if (condition.is_static()) return condition.is(0) ? b : a;
  return same(a, b) ? a : Dim::unknown();
}

template <Dim (*combine)(Dim, Dim)>
Dim fold(Inputs x) {
  Dim result = x[0];
  for (const Dim next : x.subspan(1)) result = combine(result, next);
  return result;
}

template <Dim (*combine)(Dim, Dim)>
Dim arithmetic(Inputs x) {
  return may_overflow(x) ? Dim::unknown() : combine(x[0], x[1]);
}

constexpr std::pair<std::string_view, ElementRule> rules[] = {
    {"Add", arithmetic<operator+ >},
    {"Sub", arithmetic<operator- >},
    {"Mul", arithmetic<operator*>},
    {"Div", arithmetic<truncating_div>},
    {"Neg", [](Inputs x) { return may_overflow(x) ? Dim::unknown() : -x[0]; }},
    {"Min", fold<min>},
    {"Max", fold<max>},
    {"Equal", fold<equal>},
    {"Less", fold<less>},
    {"Greater", [](Inputs x) { return less(x[1], x[0]); }},
    {"LessOrEqual", [](Inputs x) { return negate(less(x[1], x[0])); }},
    {"GreaterOrEqual", [](Inputs x) { return negate(less(x[0], x[1])); }},
    {"Not", [](Inputs x) { return negate(x[0]); }},
    {"And", fold<both>},
    {"Or", [](Inputs x) { return negate(both(negate(x[0]), negate(x[1]))); }},
    {"Where", [](Inputs x) { return choose(x[0], x[1], x[2]); }},
};

}  // namespace

ElementRule element_rule(std::string_view op) {
  for (const auto& [name, rule] : rules)
    if (name == op) return rule;
  return nullptr;
}

std::optional<Dims> broadcast_elements(const Type& input, const Shape& shape) {
  const auto elements = short_elements(input);
  if (!elements) return std::nullopt;
  const StridedWalk<1> walk(sizes_of(shape),
                            {broadcast_strides(sizes_of(input.shape()), shape.size())});
  Dims result;
  walk.for_each_row([&](const auto& at) {
    for (int64_t i = 0; i < walk.row_length(); ++i)
      result.push_back(elements->at(at[0] + i * walk.step(0)));
  });
  return result;
}

Type apply_element_rule(ElementRule rule, const Inference& op, const Type& output) {
  if (!rule || !is_short(output)) return output;
  const auto count = static_cast<size_t>(output.count().value());
  std::vector<Dims> operands(count, Dims(op.input_count(), Dim::unknown()));
  bool knows_any = false;
  for (size_t input = 0; input < op.input_count(); ++input) {
    const auto elements = broadcast_elements(op.input(input), output.shape());
    if (!elements) continue;
    knows_any = true;
    for (size_t i = 0; i < count; ++i) operands[i][input] = (*elements)[i];
  }
  if (!knows_any) return output;
  Shape result;
  for (const Dims& inputs : operands) result.push_back(cast_element(rule(inputs), output.dtype()));
  return output.with_elements(result);
}

Dim cast_element(Dim element, DType dtype) {
  if (dtype == DType::boolean) return negate(equal(element, 0));
  return dtype == DType::i32 && is_large(element) ? Dim::unknown() : element;
}

}  // namespace graft::ops::basic
