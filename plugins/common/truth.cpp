#include "common/truth.h"

#include <complex>

#include "common/convert.h"

namespace graft {

void require_truth_value(DType dtype) {
  require(!is_container(dtype), "the condition is a ", dtype, ", which has no truth value");
}

bool truth_of(Tensor condition) {
  if (condition.rank() > 0) return condition.count() > 0;
  switch (condition.dtype()) {
    case DType::boolean: return *condition.data<uint8_t>() != 0;
    case DType::string: return condition.data<GraftString>()->size > 0;
    case DType::c64: return *condition.data<std::complex<float>>() != 0.0F;
    case DType::c128: return *condition.data<std::complex<double>>() != 0.0;
    default: return first_element<double>(condition) != 0;
  }
}

std::optional<bool> known_truth(const Type& condition) {
  if (!condition.has_rank() || is_container(condition.dtype())) return std::nullopt;
  if (const Tensor tensor = condition.constant()) return truth_of(tensor);
  if (condition.rank() > 0) {
    const Dim count = condition.count();
    return count.is_static() ? std::optional(count.value() > 0) : std::nullopt;
  }
  const auto integers = condition.integers();
  return integers ? std::optional(integers->at(0) != 0) : std::nullopt;
}

size_t branch_at(int64_t index, size_t branch_count) {
  return std::min(static_cast<size_t>(index), branch_count - 1);
}

}  // namespace graft
