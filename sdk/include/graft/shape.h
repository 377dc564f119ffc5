// Shapes, and the arithmetic on axes that most ops share.
#pragma once

#include <graft/dim.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <span>

namespace graft {

using Ints = std::span<const int64_t>;

// A vector with one item an axis, which needs no allocation.
template <class T>
class PerAxis {
 public:
  using value_type = T;

  PerAxis() = default;
  PerAxis(std::initializer_list<T> items) { append(items); }
  template <class Iterator>
  PerAxis(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }
  PerAxis(Ints items) { append(items); }
  static PerAxis filled(size_t count, T item) {
    PerAxis items;
    while (items.size() < count) items.push_back(item);
    return items;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return items_.data(); }
  const T* data() const { return items_.data(); }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](size_t axis) { return items_[checked(axis)]; }
  const T& operator[](size_t axis) const { return items_[checked(axis)]; }
  T& back() { return (*this)[size_ - 1]; }
  const T& back() const { return (*this)[size_ - 1]; }

  void push_back(T item) {
    require(size_ < items_.size(), "the rank is above the limit of ", GRAFT_MAX_RANK);
    items_[size_++] = item;
  }
  void pop_back() { size_ = checked(size_ - 1); }
  template <class List>
  void append(const List& items) {
    for (const auto& item : items) push_back(item);
  }
  void insert(size_t axis, T item) {
    push_back(item);
    std::rotate(begin() + checked(axis), end() - 1, end());
  }
  void erase(size_t axis) {
    std::copy(begin() + checked(axis) + 1, end(), begin() + axis);
    --size_;
  }
  // Axes [first, last).
  PerAxis slice(size_t first, size_t last = GRAFT_MAX_RANK) const {
    last = std::min(last, size_);
    return {begin() + std::min(first, last), begin() + last};
  }

  friend bool operator==(const PerAxis& a, const PerAxis& b)
    requires std::is_integral_v<T>
  {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  size_t checked(size_t axis) const {
    if (axis >= size_) [[unlikely]]
      fail("a tensor of rank ", size_, " has no axis ", static_cast<int64_t>(axis));
    return axis;
  }

  std::array<T, GRAFT_MAX_RANK> items_{};
  size_t size_ = 0;
};

using Shape = PerAxis<Dim>;      // For rules and passes.
using Sizes = PerAxis<int64_t>;  // For kernels.

inline Dim product(const Shape& shape) {
  if (std::any_of(shape.begin(), shape.end(), [](Dim dim) { return dim.is(0); })) return 0;
  Dim count = 1;
  for (const Dim dim : shape) count = count * dim;
  return count;
}

inline int64_t product(const Sizes& sizes) { return product(Shape(Ints(sizes))).value(); }

inline bool is_static(const Shape& shape) {
  return std::all_of(shape.begin(), shape.end(), [](Dim dim) { return dim.is_static(); });
}

inline Sizes sizes_of(const Shape& shape) {
  Sizes sizes;
  for (const Dim dim : shape) sizes.push_back(dim.value());
  return sizes;
}

inline bool same(const Shape& a, const Shape& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](Dim x, Dim y) { return same(x, y); });
}

inline bool differ(const Shape& a, const Shape& b) {
  return !std::equal(a.begin(), a.end(), b.begin(), b.end(),
                     [](Dim x, Dim y) { return !differ(x, y); });
}

inline Shape broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t i = 1; i <= std::min(a.size(), b.size()); ++i) {
    const auto dim = broadcast(a[a.size() - i], b[b.size() - i]);
    if (!dim) fail("shapes ", a, " and ", b, " do not broadcast");
    result[result.size() - i] = *dim;
  }
  return result;
}

// Counts a negative axis from the end.
inline size_t normalize_axis(int64_t axis, size_t rank) {
  const auto signed_rank = static_cast<int64_t>(rank);
  require(axis >= -signed_rank && axis < signed_rank, "axis ", axis, " is outside rank ", rank);
  return static_cast<size_t>(axis < 0 ? axis + signed_rank : axis);
}

// result[i] = items[axes[i]]
template <class List>
auto permute(const List& items, Ints axes) {
  PerAxis<std::remove_cvref_t<decltype(items[0])>> result;
  for (const int64_t axis : axes) result.push_back(items[normalize_axis(axis, items.size())]);
  return result;
}

// Row-major, in elements.
inline Sizes strides_of(const Sizes& sizes) {
  Sizes strides = Sizes::filled(sizes.size(), 1);
  for (size_t i = sizes.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * sizes[i - 1];
  return strides;
}

namespace detail {

template <class T>
GraftShape to_abi(const PerAxis<T>& shape) {
  GraftShape raw{static_cast<int32_t>(shape.size()), {}};
  std::transform(shape.begin(), shape.end(), raw.dims, [](Dim dim) { return dim.raw(); });
  return raw;
}

inline Ints dims_of(const GraftShape& raw) {
  return {raw.dims, static_cast<size_t>(std::max(raw.rank, 0))};
}

inline Shape from_abi(const GraftShape& raw) {
  Shape shape;
  for (const GraftDim dim : dims_of(raw)) shape.push_back(Dim::from_raw(dim));
  return shape;
}

}  // namespace detail
}  // namespace graft
