#include "basic/rules.h"

namespace graft::ops::basic {
namespace {

bool is_number(DType dtype) { return is_float(dtype) || is_integer(dtype); }
bool is_number_or_bool(DType dtype) { return is_number(dtype) || dtype == DType::boolean; }

// Split's list of sizes is the only one that may be longer than twice the highest rank.
constexpr int64_t longest_list = 1 << 16;

}  // namespace

const Accepted tensors{[](DType dtype) { return !is_container(dtype); }, "a tensor"};
const Accepted comparables{
    [](DType dtype) { return is_number_or_bool(dtype) || dtype == DType::string; },
    "a real number, a bool or a string"};
const Accepted numbers{is_number, "a real number"};
const Accepted numbers_or_bools{is_number_or_bool, "a real number or a bool"};
const Accepted floats{is_float, "a float"};
const Accepted integers{is_integer, "an integer"};
const Accepted unsigned_integers{is_unsigned, "an unsigned integer"};
const Accepted indices{[](DType dtype) { return dtype == DType::i64 || dtype == DType::i32; },
                       "int32 or int64"};
const Accepted bools{[](DType dtype) { return dtype == DType::boolean; }, "a bool"};

Type input_of(const Inference& op, size_t index, const Accepted& accepted) {
  const Type type = op.input(index);
  require(type.dtype() == DType::undefined || accepted.contains(type.dtype()), "input ", index,
          " is ", type.dtype(), "; it must be ", accepted.name);
  return type;
}

Type scalar_input(const Inference& op, size_t index, const Accepted& accepted) {
  const Type type = input_of(op, index, accepted);
  require(!differ(type.count(), 1), "input ", index, " is ", type, "; it must have one element");
  return type;
}

DType common_dtype(DType a, DType b) {
  if (a == DType::undefined) return b;
  require(a == b || b == DType::undefined, "the inputs mix ", a, " and ", b);
  return a;
}

void require_choice(const Inference& op, const char* attribute,
                    std::initializer_list<std::string_view> choices) {
  const std::string_view choice = op.text(attribute);
  if (!std::ranges::contains(choices, choice))
    fail("attribute \"", attribute, "\" is \"", choice, "\"; it must be one of ", join(choices));
}

std::optional<Dims> listed_dims(const Inference& op, size_t index) {
  const Type list = input_of(op, index, indices);
  require(!list.has_rank() || list.rank() <= 1, "input ", index, " is ", list,
          "; it must be a list");
  if (const auto items = list.integers()) return Dims(items->begin(), items->end());
  if (auto items = list.elements()) return items;
  const Dim count = list.count();
  if (!count.is_static() || count.value() > longest_list) return std::nullopt;
  return Dims(count.value(), Dim::unknown());
}

std::optional<std::vector<int64_t>> listed_numbers(const Inference& op, size_t index) {
  if (!op.has_input(index)) return std::vector<int64_t>();
  const Type list = input_of(op, index, indices);
  return list.count().is(0) ? std::vector<int64_t>() : list.integers();
}

std::optional<Shape> listed_shape(const Inference& op, size_t index) {
  const auto items = listed_dims(op, index);
  if (!items) return std::nullopt;
  const Shape shape(items->begin(), items->end());
  for (const Dim size : shape)
    require(size.range().second >= 0, "input ", index, ", ", shape, ", has a negative size");
  return shape;
}

Shape unknown_shape(size_t rank) { return Shape::filled(rank, Dim::unknown()); }

Type with_unknown_dims(const Type& input) {
  return input.has_rank() ? input.with_shape(unknown_shape(input.rank())) : Type(input.dtype());
}

bool is_short(const Type& type) {
  if (!indices.contains(type.dtype()) && !bools.contains(type.dtype())) return false;
  return type.is_static() && type.count().value() <= GRAFT_MAX_RANK;
}

std::optional<Dims> short_elements(const Type& type) {
  const bool may_be_known = type.constant() || type.raw().elements.rank >= 0;
  return may_be_known && is_short(type) ? type.elements() : std::nullopt;
}

Type with_elements_of(const Type& output, const Type& input) {
  const auto elements = short_elements(input);
  return elements && same(output.count(), input.count()) ? output.with_elements(*elements) : output;
}

}  // namespace graft::ops::basic
