// A view of a tensor that the host owns.
#pragma once

#include <graft/dtype.h>
#include <graft/shape.h>

#include <cstddef>
#include <cstring>
#include <limits>
#include <span>
#include <vector>

namespace graft {

// False for an omitted optional input.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(const GraftTensor* raw) : raw_(raw) {}
  explicit operator bool() const { return raw_ != nullptr; }
  const GraftTensor* raw() const { return raw_; }

  DType dtype() const { return DType{raw_->dtype}; }
  Sizes shape() const { return dims(); }
  Ints dims() const { return detail::dims_of(raw_->shape); }
  size_t rank() const { return dims().size(); }
  int64_t dim(int64_t axis) const { return dims()[normalize_axis(axis, rank())]; }
  int64_t count() const { return raw_->count; }
  size_t byte_size() const { return static_cast<size_t>(count()) * size_of(dtype()); }
  bool is_dead() const { return raw_->shape.rank == GRAFT_RANK_DEAD; }

  // Unchecked, for the inner loops. Only outputs may be written. While a model loads, a weight may
  // lie unaligned in its file: reading it as bytes then saves a copy.
  template <class T = std::byte>
  T* data() const {
    if constexpr (!std::is_void_v<T>) {
      if (reinterpret_cast<uintptr_t>(raw_->data) % alignof(T) != 0) [[unlikely]]
        return static_cast<T*>(detail::host->aligned_data(raw_));
    }
    return static_cast<T*>(raw_->data);
  }

  template <class T>
  std::span<T> span() const {
    constexpr DType wanted = dtype_of<std::remove_const_t<T>>;
    if (dtype() != wanted) fail("a tensor is ", dtype(), " where ", wanted, " is needed");
    return {data<T>(), static_cast<size_t>(count())};
  }

  // Element `index` of a bool, int32, int64, float32 or float64 tensor, as a T.
  template <class T>
  T at(int64_t index) const {
    require(index >= 0 && index < count(), "a tensor has ", count(), " elements; it needs more");
    switch (dtype()) {
      case DType::boolean: return static_cast<T>(load<uint8_t>(index) != 0);
      case DType::i32: return static_cast<T>(load<int32_t>(index));
      case DType::i64: return static_cast<T>(load<int64_t>(index));
      case DType::f32: return from_real<T>(load<float>(index));
      case DType::f64: return from_real<T>(load<double>(index));
      default: fail("a tensor is ", dtype(), " where a 32- or 64-bit number is needed");
    }
  }

  template <class T>
  T item() const {
    if (count() != 1) fail("a tensor has shape ", dims(), " where one element is needed");
    return at<T>(0);
  }

  template <class T>
  std::vector<T> to_vector() const {
    std::vector<T> items;
    items.reserve(static_cast<size_t>(count()));
    for (int64_t i = 0; i < count(); ++i) items.push_back(at<T>(i));
    return items;
  }

 private:
  template <class T, class Real>
  static T from_real(Real number) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      // Anything else is undefined, NaN included.
      using Limits = std::numeric_limits<T>;
      const bool fits = number >= static_cast<Real>(Limits::min()) &&
                        number < static_cast<Real>(Limits::max()) + 1;
      require(fits, "a tensor holds ", number, " where an integer is needed");
    }
    return static_cast<T>(number);
  }

  template <class T>
  T load(int64_t index) const {
    T item;
    std::memcpy(&item, data() + index * sizeof(T), sizeof(T));
    return item;
  }

  const GraftTensor* raw_ = nullptr;
};

// Describes plain memory that the caller owns.
inline GraftTensor describe_tensor(DType dtype, const Sizes& shape, const void* data) {
  for (const int64_t size : shape) require(size >= 0, "shape ", shape, " has a negative size");
  return {const_cast<void*>(data), static_cast<int32_t>(dtype), product(shape),
          detail::to_abi(shape)};
}

}  // namespace graft
