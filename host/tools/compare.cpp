#include "tools/compare.h"

#include <graft/array.h>

#include <cmath>
#include <map>

#include "tools/elements.h"

namespace graft::tools {
namespace {

Sizes position_of(int64_t index, Sizes shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t size = shape[axis];
    shape[axis] = index % size;
    index /= size;
  }
  return shape;
}

template <class Agrees>
std::optional<std::string> compare_elements(Tensor actual, Tensor expected, const Agrees& agrees) {
  int64_t wrong = 0;
  int64_t first = 0;
  for (int64_t i = 0; i < expected.count(); ++i)
    if (!agrees(i) && wrong++ == 0) first = i;
  if (wrong == 0) return std::nullopt;
  return cat("differs in ", wrong, " of ", expected.count(), " elements; at ",
             position_of(first, expected.shape()), " it is ", element_text(actual, first),
             ", expected ", element_text(expected, first));
}

std::optional<std::string> compare_strings(Tensor actual, Tensor expected) {
  const auto text = [](Tensor tensor, int64_t i) {
    const GraftString& item = tensor.data<GraftString>()[i];
    return std::string_view(item.data, item.size);
  };
  return compare_elements(actual, expected,
                          [&](int64_t i) { return text(actual, i) == text(expected, i); });
}

long double largest_finite(Tensor tensor) {
  long double largest = 0;
  for (int64_t i = 0; i < number_count(tensor); ++i) {
    const long double magnitude = std::abs(read_number(tensor, i));
    if (std::isfinite(magnitude)) largest = std::max(largest, magnitude);
  }
  return largest;
}

std::optional<std::string> compare_numbers(Tensor actual, Tensor expected,
                                           const Tolerance& tolerance) {
  const long double slack = tolerance.of_largest * largest_finite(expected);
  const auto close = [&](int64_t i) {
    const long double got = read_number(actual, i);
    const long double wanted = read_number(expected, i);
    if (!std::isfinite(wanted)) return got == wanted || (std::isnan(got) && std::isnan(wanted));
    return std::abs(got - wanted) <= slack + tolerance.relative * std::abs(wanted);
  };
  return compare_elements(actual, expected, [&](int64_t i) {
    return is_complex(expected.dtype()) ? close(2 * i) && close(2 * i + 1) : close(i);
  });
}

// The values of a map in the order of its keys' text, and that text.
std::pair<Array, std::vector<std::string>> sorted_entries(Tensor map) {
  const Tensor keys(map.data<GraftTensor>());
  const Tensor values(map.data<GraftTensor>() + 1);
  std::map<std::string, int64_t> places;
  for (int64_t i = 0; i < keys.count(); ++i) places[element_text(keys, i)] = i;
  const Array sorted(values.dtype(), {std::ssize(places)});
  const size_t bytes = size_of(values.dtype());
  std::vector<std::string> names;
  for (const auto& [name, place] : places) {
    std::copy_n(values.data() + place * bytes, bytes, sorted.view().data() + names.size() * bytes);
    names.push_back(name);
  }
  return {sorted, names};
}

std::optional<std::string> compare_maps(Tensor actual, Tensor expected,
                                        const Tolerance& tolerance) {
  const auto [values, keys] = sorted_entries(actual);
  const auto [wanted_values, wanted_keys] = sorted_entries(expected);
  if (keys != wanted_keys) return cat("has the keys ", keys, ", expected ", wanted_keys);
  return difference(values.view(), wanted_values.view(), tolerance);
}

}  // namespace

double relative_error(Tensor actual, Tensor expected) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) return infinity;
  if (expected.dtype() == DType::string) return compare_strings(actual, expected) ? infinity : 0;
  if (is_container(expected.dtype())) {
    double worst = 0;
    for (int64_t i = 0; i < expected.count(); ++i)
      worst = std::max(worst, relative_error(Tensor(actual.data<GraftTensor>() + i),
                                             Tensor(expected.data<GraftTensor>() + i)));
    return worst;
  }
  long double error = 0, size = 0;
  for (int64_t i = 0; i < number_count(expected); ++i) {
    const long double got = read_number(actual, i), wanted = read_number(expected, i);
    if (std::isfinite(wanted)) size += wanted * wanted;
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    if (!std::isfinite(got - wanted)) return infinity;
    error += (got - wanted) * (got - wanted);
  }
  return error == 0 ? 0 : static_cast<double>(std::sqrt(error / size));
}

std::optional<std::string> difference(Tensor actual, Tensor expected, const Tolerance& tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape())
    return cat("is ", actual.dtype(), actual.dims(), ", expected ", expected.dtype(),
               expected.dims());

  const DType dtype = expected.dtype();
  if (dtype == DType::string) return compare_strings(actual, expected);
  if (!is_container(dtype)) {
    const bool inexact = is_float(dtype) || is_complex(dtype);
    return compare_numbers(actual, expected, inexact ? tolerance : Tolerance{0, 0});
  }
  if (is_map(dtype)) return compare_maps(actual, expected, tolerance);
  for (int64_t i = 0; i < expected.count(); ++i) {
    const auto found = difference(Tensor(actual.data<GraftTensor>() + i),
                                  Tensor(expected.data<GraftTensor>() + i), tolerance);
    if (found) return cat("item ", i, ' ', *found);
  }
  return std::nullopt;
}

}  // namespace graft::tools
