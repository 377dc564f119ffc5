// What is known of a value: its element type, and maybe its rank, dimensions and contents.
#pragma once

#include <graft/tensor.h>

#include <optional>
#include <vector>

namespace graft {

class Type {
 public:
  Type() : Type(DType::undefined) {}
  // Of unknown rank.
  explicit Type(DType dtype)
      : raw_{static_cast<int32_t>(dtype), {GRAFT_RANK_UNKNOWN, {}}, {GRAFT_RANK_UNKNOWN, {}}, {}} {}
  Type(DType dtype, const Shape& shape) : Type(dtype) { raw_.shape = detail::to_abi(shape); }
  explicit Type(const GraftType& raw) : raw_(raw) {}
  static Type dead(DType dtype) {
    Type type(dtype);
    type.raw_.shape.rank = GRAFT_RANK_DEAD;
    return type;
  }
  const GraftType& raw() const { return raw_; }

  DType dtype() const { return DType{raw_.dtype}; }
  bool is_dead() const { return raw_.shape.rank == GRAFT_RANK_DEAD; }
  bool has_rank() const { return raw_.shape.rank >= 0; }
  bool has_rank(size_t rank) const { return raw_.shape.rank == static_cast<int32_t>(rank); }
  bool is_static() const { return has_rank() && graft::is_static(shape()); }
  size_t rank() const {
    require(has_rank(), "a rank that must be known is not");
    return static_cast<size_t>(raw_.shape.rank);
  }
  Shape shape() const {
    require(has_rank(), "a rank that must be known is not");
    return detail::from_abi(raw_.shape);
  }
  // Unknown when the rank is.
  Dim dim(int64_t axis) const {
    if (!has_rank()) return Dim::unknown();
    return Dim::from_raw(raw_.shape.dims[normalize_axis(axis, rank())]);
  }
  Dim count() const { return has_rank() ? product(shape()) : Dim::unknown(); }

  // False unless the contents are wholly known.
  Tensor constant() const { return Tensor(raw_.constant); }

  // The contents of a short int32, int64 or bool tensor, as far as they are known.
  std::optional<std::vector<Dim>> elements() const {
    if (raw_.elements.rank >= 0) {
      const Shape known = detail::from_abi(raw_.elements);
      return std::vector<Dim>(known.begin(), known.end());
    }
    const Tensor tensor = constant();
    if (!tensor || !holds_sizes() || tensor.count() > max_listed) return std::nullopt;
    std::vector<Dim> items;
    items.reserve(static_cast<size_t>(tensor.count()));
    for (int64_t i = 0; i < tensor.count(); ++i) items.emplace_back(tensor.at<int64_t>(i));
    return items;
  }

  // The same, when all of them are numbers.
  std::optional<std::vector<int64_t>> integers() const {
    if (constant() && holds_sizes()) return constant().to_vector<int64_t>();
    const Shape known = detail::from_abi(raw_.elements);
    if (raw_.elements.rank < 0 || !graft::is_static(known)) return std::nullopt;
    const Sizes sizes = sizes_of(known);
    return std::vector<int64_t>(sizes.begin(), sizes.end());
  }

  // These three forget the contents.
  Type without_contents() const { return with_dtype(dtype()); }
  Type with_shape(const Shape& shape) const { return {dtype(), shape}; }
  Type with_dtype(DType dtype) const {
    Type type(dtype);
    type.raw_.shape = raw_.shape;
    return type;
  }

  // Keeps them only where they fit.
  Type with_elements(std::span<const Dim> items) const {
    Type type = without_contents();
    if (holds_sizes() && items.size() <= GRAFT_MAX_RANK)
      type.raw_.elements = detail::to_abi(Shape(items.begin(), items.end()));
    return type;
  }

 private:
  static constexpr int64_t max_listed = 1024;

  bool holds_sizes() const {
    return dtype() == DType::i64 || dtype() == DType::i32 || dtype() == DType::boolean;
  }

  GraftType raw_;
};

inline std::string to_string(const Type& type) {
  return type.has_rank() ? cat(type.dtype(), type.shape()) : cat(type.dtype(), " of any rank");
}

inline bool same_shape(const Type& a, const Type& b) {
  return a.has_rank() && b.has_rank() && same(a.shape(), b.shape());
}

// The type of a value that may be either.
inline Type either(const Type& a, const Type& b) {
  if (a.dtype() == DType::undefined) return Type(b.dtype());
  if (b.dtype() == DType::undefined) return Type(a.dtype());
  require(a.dtype() == b.dtype(), "a value is ", a.dtype(), " one way and ", b.dtype(), " another");
  if (!a.has_rank() || !b.has_rank(a.rank())) return Type(a.dtype());
  Shape shape = a.shape();
  const Shape other = b.shape();
  for (size_t i = 0; i < shape.size(); ++i)
    if (!same(shape[i], other[i])) shape[i] = Dim::unknown();
  return a.with_shape(shape);
}

}  // namespace graft
