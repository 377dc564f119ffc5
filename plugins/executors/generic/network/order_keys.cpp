#include "network/order_keys.h"

#include "common/convert.h"

namespace graft::generic::network {
namespace {

template <class T>
std::vector<uint64_t> keys_as(Tensor tensor) {
  std::vector<T> numbers(tensor.count());
  Converter(tensor.dtype(), dtype_of<T>)(tensor.data(), 1, numbers.data(), tensor.count());
  std::vector<uint64_t> keys(numbers.size());
  std::transform(numbers.begin(), numbers.end(), keys.begin(), [](T x) { return order_key(x); });
  return keys;
}

std::vector<uint64_t> string_keys(Tensor tensor) {
  std::vector<std::string_view> strings;
  for (const auto& text : tensor.span<GraftString>()) strings.emplace_back(text.data, text.size);
  std::vector<std::string_view> sorted = strings;
  std::sort(sorted.begin(), sorted.end());
  std::vector<uint64_t> keys(strings.size());
  for (size_t i = 0; i < keys.size(); ++i)
    keys[i] = std::lower_bound(sorted.begin(), sorted.end(), strings[i]) - sorted.begin();
  return keys;
}

}  // namespace

bool has_order(DType dtype) {
  return is_float(dtype) || is_integer(dtype) || dtype == DType::boolean || dtype == DType::string;
}

std::vector<uint64_t> order_keys(Tensor tensor) {
  if (tensor.dtype() == DType::string) return string_keys(tensor);
  if (is_float(tensor.dtype())) return keys_as<double>(tensor);
  return is_unsigned(tensor.dtype()) ? keys_as<uint64_t>(tensor) : keys_as<int64_t>(tensor);
}

}  // namespace graft::generic::network
