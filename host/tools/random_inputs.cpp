#include "tools/random_inputs.h"

#include <random>

#include "tools/elements.h"

namespace graft::tools {
namespace {

using NamedSizes = std::map<std::string, int64_t>;

NamedSizes bind_names(const Session& session, const InputShapes& given) {
  NamedSizes sizes;
  for (const auto& [name, shape] : given) {
    const auto& declared = session.inputs()[session.input_index(name)].shape;
    if (!declared || declared->size() != shape.size()) continue;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if (!(*declared)[axis].name.empty()) sizes.emplace((*declared)[axis].name, shape[axis]);
  }
  return sizes;
}

Array random_strings(const Sizes& shape, std::mt19937_64& random) {
  static constexpr std::string_view digits = "0123456789";
  std::vector<GraftString> items(product(shape));
  for (GraftString& item : items) item = {&digits[random() % digits.size()], 1};
  return Array(describe_tensor(DType::string, shape, items.data()));
}

Array empty_map(DType dtype) {
  const DType keys = outer_of(dtype) == DType::string_map ? DType::string : DType::i64;
  const std::array items{describe_tensor(keys, {0}, nullptr),
                         describe_tensor(inner_of(dtype), {0}, nullptr)};
  return Array(describe_tensor(dtype, {2}, items.data()));
}

}  // namespace

std::vector<Sizes> choose_shapes(const Session& session, const InputShapes& given,
                                 Ints free_sizes) {
  NamedSizes named = bind_names(session, given);
  size_t taken = 0;
  const auto size_for = [&](const ValueSignature::Dimension& dimension) {
    if (dimension.size >= 0) return dimension.size;
    if (dimension.name.empty()) return free_sizes.front();
    if (!named.contains(dimension.name))
      named[dimension.name] = free_sizes[taken++ % free_sizes.size()];
    return named[dimension.name];
  };

  std::vector<Sizes> shapes;
  for (const ValueSignature& input : session.inputs()) {
    Sizes& shape = shapes.emplace_back();
    if (given.contains(input.name)) {
      shape = given.at(input.name);
    } else if (input.shape) {
      for (const auto& dimension : *input.shape) shape.push_back(size_for(dimension));
    } else {
      shape.push_back(free_sizes.front());
    }
  }
  return shapes;
}

Array random_array(DType dtype, const Sizes& shape, uint64_t seed) {
  require(dtype != DType::undefined, "an input has no element type, so none can be made up");
  if (is_map(dtype)) return empty_map(dtype);
  if (is_container(dtype)) return {dtype, {0}};
  // The standard fixes this engine's output, but not that of any distribution.
  std::mt19937_64 random(seed);
  if (dtype == DType::string) return random_strings(shape, random);

  Array array(dtype, shape);
  const bool fractions = is_float(dtype) || is_complex(dtype);
  const uint64_t limit = dtype == DType::boolean ? 2 : 10;
  for (int64_t i = 0; i < number_count(array.view()); ++i) {
    const double value = fractions ? static_cast<double>(random() >> 11) * 0x1p-52 - 1
                                   : static_cast<double>(random() % limit);
    write_small_number(array.view(), i, value);
  }
  return array;
}

std::vector<Tensor> views_of(const std::vector<Array>& arrays) {
  std::vector<Tensor> views;
  views.reserve(arrays.size());
  for (const Array& array : arrays) views.push_back(array.view());
  return views;
}

}  // namespace graft::tools
