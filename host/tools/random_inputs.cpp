#include "tools/random_inputs.h"

#include <random>

#include "session/signature.h"
#include "tools/elements.h"

namespace graft::tools {
namespace {

using NamedSizes = std::map<std::string, int64_t>;

NamedSizes bind_names(const std::vector<ValueSignature>& inputs, const InputShapes& given) {
  NamedSizes sizes;
  for (const auto& [name, shape] : given) {
    const auto& declared = inputs[index_by_name(inputs, name, "input")].shape;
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

void keep_lowest_bits(Tensor integers) {
  for (int64_t i = 0; i < integers.count(); ++i)
    write_small_number(integers, i, static_cast<int>(read_number(integers, i)) % 2);
}

}  // namespace

std::vector<Sizes> choose_shapes(const std::vector<ValueSignature>& inputs,
                                 const InputShapes& given, Ints free_sizes) {
  NamedSizes named = bind_names(inputs, given);
  size_t taken = 0;
  const auto size_for = [&](const ValueSignature::Dimension& dimension) {
    if (dimension.size >= 0) return dimension.size;
    if (dimension.name.empty()) return free_sizes.front();
    if (!named.contains(dimension.name))
      named[dimension.name] = free_sizes[taken++ % free_sizes.size()];
    return named[dimension.name];
  };

  std::vector<Sizes> shapes;
  for (const ValueSignature& input : inputs) {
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

std::vector<std::vector<Sizes>> shapes_to_try(const std::vector<ValueSignature>& inputs,
                                              const InputShapes& given) {
  // Distinct sizes show a confused axis; the larger ones suit models that downsample.
  static const std::vector<Sizes> free_sizes{{2, 3, 5, 7}, {1},  {1, 32, 64},   {32},
                                             {1, 48, 96},  {48}, {1, 224, 224}, {256}};
  constexpr int64_t most_elements = int64_t{1} << 22;
  const std::vector<Sizes> smallest = choose_shapes(inputs, given, Sizes{1});
  const auto is_modest = [](const Sizes& shape, const Sizes& least) {
    const double count = std::ranges::fold_left(shape, 1.0, std::multiplies());
    return shape == least || count <= most_elements;
  };
  std::vector<std::vector<Sizes>> choices;
  for (const Sizes& sizes : free_sizes) {
    std::vector<Sizes> shapes = choose_shapes(inputs, given, sizes);
    if (std::ranges::equal(shapes, smallest, is_modest) && !std::ranges::contains(choices, shapes))
      choices.push_back(std::move(shapes));
  }
  return choices;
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

std::vector<Array> make_inputs(const std::vector<ValueSignature>& inputs,
                               const std::vector<Sizes>& shapes,
                               const std::map<std::string, Array>& given, uint64_t seed,
                               bool has_only_bits) {
  std::vector<Array> arrays(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (given.contains(inputs[i].name)) {
      arrays[i] = given.at(inputs[i].name);
      continue;
    }
    arrays[i] = random_array(inputs[i].dtype, shapes[i], seed * inputs.size() + i);
    if (has_only_bits && is_integer(inputs[i].dtype)) keep_lowest_bits(arrays[i].view());
  }
  return arrays;
}

std::vector<Tensor> views_of(const std::vector<Array>& arrays) {
  std::vector<Tensor> views;
  views.reserve(arrays.size());
  for (const Array& array : arrays) views.push_back(array.view());
  return views;
}

}  // namespace graft::tools
