// Element types.
#pragma once

#include <graft/error.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace graft {

// Tensor types have ONNX's numbers. A type narrower than a byte takes the low bits of a whole one.
// A sequence or an optional is a list of GraftTensors, whose own type stands in the higher bytes.
// So is a map: its keys and then its values, whose type that is.
enum class DType : int32_t {  // NOLINT(performance-enum-size): nested types use the higher bytes.
  undefined,
  f32,
  u8,
  i8,
  u16,
  i16,
  i32,
  i64,
  string,
  boolean,
  f16,
  f64,
  u32,
  u64,
  c64,
  c128,
  bf16,
  f8e4m3fn,
  f8e4m3fnuz,
  f8e5m2,
  f8e5m2fnuz,
  u4,
  i4,
  f4e2m1,
  f8e8m0,
  u2,
  i2,
  sequence = 0x40,
  optional = 0x41,
  integer_map = 0x42,  // The keys are int64.
  string_map = 0x43,
};

namespace detail {

enum class DTypeKind : uint8_t { other, floating, signed_integer, unsigned_integer };

struct DTypeInfo {
  std::string_view short_name;  // In the text form.
  std::string_view name;        // In NumPy and ml_dtypes.
  size_t size;
  DTypeKind kind;
};

inline constexpr auto dtypes = [] {
  using enum DTypeKind;
  return std::to_array<DTypeInfo>({
      {"?", "undefined", 0, other},
      {"f32", "float32", 4, floating},
      {"u8", "uint8", 1, unsigned_integer},
      {"i8", "int8", 1, signed_integer},
      {"u16", "uint16", 2, unsigned_integer},
      {"i16", "int16", 2, signed_integer},
      {"i32", "int32", 4, signed_integer},
      {"i64", "int64", 8, signed_integer},
      {"str", "string", sizeof(GraftString), other},
      {"bool", "bool", 1, other},
      {"f16", "float16", 2, floating},
      {"f64", "float64", 8, floating},
      {"u32", "uint32", 4, unsigned_integer},
      {"u64", "uint64", 8, unsigned_integer},
      {"c64", "complex64", 8, other},
      {"c128", "complex128", 16, other},
      {"bf16", "bfloat16", 2, floating},
      {"f8e4m3fn", "float8_e4m3fn", 1, floating},
      {"f8e4m3fnuz", "float8_e4m3fnuz", 1, floating},
      {"f8e5m2", "float8_e5m2", 1, floating},
      {"f8e5m2fnuz", "float8_e5m2fnuz", 1, floating},
      {"u4", "uint4", 1, unsigned_integer},
      {"i4", "int4", 1, signed_integer},
      {"f4e2m1", "float4_e2m1fn", 1, floating},
      {"f8e8m0", "float8_e8m0fnu", 1, floating},
      {"u2", "uint2", 1, unsigned_integer},
      {"i2", "int2", 1, signed_integer},
  });
}();

inline constexpr DTypeInfo container_info{"", "", sizeof(GraftTensor), DTypeKind::other};

constexpr const DTypeInfo& info(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return index < dtypes.size() ? dtypes[index] : container_info;
}

}  // namespace detail

constexpr DType nest(DType container, DType inner) {
  return static_cast<DType>(static_cast<int32_t>(inner) << 8 | static_cast<int32_t>(container));
}
constexpr DType outer_of(DType dtype) { return DType{static_cast<int32_t>(dtype) & 0xff}; }
constexpr DType inner_of(DType dtype) { return DType{static_cast<int32_t>(dtype) >> 8}; }

constexpr bool is_container(DType dtype) { return outer_of(dtype) >= DType::sequence; }
constexpr bool is_map(DType dtype) { return outer_of(dtype) >= DType::integer_map; }
// Whether the elements point to other memory.
constexpr bool is_indirect(DType dtype) { return dtype == DType::string || is_container(dtype); }
constexpr bool is_float(DType dtype) {
  return detail::info(dtype).kind == detail::DTypeKind::floating;
}
constexpr bool is_unsigned(DType dtype) {
  return detail::info(dtype).kind == detail::DTypeKind::unsigned_integer;
}
constexpr bool is_integer(DType dtype) {
  return is_unsigned(dtype) || detail::info(dtype).kind == detail::DTypeKind::signed_integer;
}
constexpr size_t size_of(DType dtype) { return detail::info(dtype).size; }

inline std::string to_string(DType dtype) {
  if (!is_container(dtype)) return std::string(detail::info(dtype).name);
  constexpr std::array containers{"sequence of ", "optional ", "map from int64 to ",
                                  "map from string to "};
  const int index = static_cast<int>(outer_of(dtype)) - static_cast<int>(DType::sequence);
  return containers.at(index) + to_string(inner_of(dtype));
}

// The tensor type with this ONNX number.
inline DType dtype_from_number(int64_t number) {
  require(number > 0 && number < static_cast<int64_t>(detail::dtypes.size()),
          "there is no element type ", number);
  return static_cast<DType>(number);
}

// The tensor type with this name, long ("float32") or short ("f32").
inline std::optional<DType> dtype_from_name(std::string_view name) {
  for (size_t i = 1; i < detail::dtypes.size(); ++i) {
    const auto& info = detail::dtypes[i];
    if (info.name == name || info.short_name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

template <class T>
inline constexpr DType dtype_of = DType::undefined;
template <>
inline constexpr DType dtype_of<float> = DType::f32;
template <>
inline constexpr DType dtype_of<double> = DType::f64;
template <>
inline constexpr DType dtype_of<bool> = DType::boolean;
template <>
inline constexpr DType dtype_of<int8_t> = DType::i8;
template <>
inline constexpr DType dtype_of<int16_t> = DType::i16;
template <>
inline constexpr DType dtype_of<int32_t> = DType::i32;
template <>
inline constexpr DType dtype_of<int64_t> = DType::i64;
template <>
inline constexpr DType dtype_of<uint8_t> = DType::u8;
template <>
inline constexpr DType dtype_of<uint16_t> = DType::u16;
template <>
inline constexpr DType dtype_of<uint32_t> = DType::u32;
template <>
inline constexpr DType dtype_of<uint64_t> = DType::u64;
template <>
inline constexpr DType dtype_of<GraftString> = DType::string;

}  // namespace graft
