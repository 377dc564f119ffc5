#include "common/strided.h"

namespace graft {

Sizes broadcast_strides(Ints operand, size_t rank) {
  Sizes strides = Sizes::filled(rank, 0);
  int64_t stride = 1;
  for (size_t i = 1; i <= operand.size(); ++i) {
    const int64_t size = operand[operand.size() - i];
    if (size != 1) strides[rank - i] = stride;
    stride *= size;
  }
  return strides;
}

StridedCopy::StridedCopy(const Sizes& box, const Strided& from, const Strided& to,
                         size_t element_size)
    : walk_(box, {from.strides, to.strides}),
      element_size_(static_cast<int64_t>(element_size)),
      from_offset_(from.offset * element_size_),
      to_offset_(to.offset * element_size_) {}

void StridedCopy::copy_rows(const std::byte* from, std::byte* to, int64_t first,
                            int64_t last) const {
  from += from_offset_;
  to += to_offset_;
  const int64_t length = walk_.row_length();
  if (has_dense_rows()) {
    return walk_.for_each_row(first, last, [&, size = element_size_](const auto& at) {
      copy_bytes(to + at[1] * size, from + at[0] * size, length * size);
    });
  }
  const int64_t from_step = walk_.step(0);
  const int64_t to_step = walk_.step(1);
  with_element_size(element_size_, [&]<class Element>(Element) {
    walk_.for_each_row(first, last, [=](const auto& at) {
      const auto* source = reinterpret_cast<const Element*>(from) + at[0];
      auto* target = reinterpret_cast<Element*>(to) + at[1];
      for (int64_t i = 0, n = length, s = from_step, t = to_step; i < n; ++i)
        target[i * t] = source[i * s];
    });
  });
}

}  // namespace graft
