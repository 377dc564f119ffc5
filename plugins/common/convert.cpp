#include "common/convert.h"

#include <cmath>
#include <limits>

namespace graft {
namespace {

using Settings = Converter::Settings;

template <class To, class From>
To cast_number(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    // C++ leaves the conversion undefined where the value does not fit.
    if (std::abs(value) < From(0x1p63)) return static_cast<To>(static_cast<int64_t>(value));
    if (std::isnan(value)) return 0;
    if (value < 0) return std::numeric_limits<To>::min();
    const bool fits = std::is_same_v<To, uint64_t> && value < From(0x1p64);
    return fits ? static_cast<To>(value) : std::numeric_limits<To>::max();
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
  }
}

// A codec reads an element as a C++ number, and writes one from any.
template <class T>
struct Native {
  using Stored = T;
  static T read(T stored, DType /*dtype*/) { return stored; }
  static T write(auto value, Settings /*settings*/) { return cast_number<T>(value); }
};

struct Bool {
  using Stored = uint8_t;
  static bool read(uint8_t stored, DType /*dtype*/) { return stored != 0; }
  static uint8_t write(auto value, Settings /*settings*/) { return value != 0; }
};

struct SubByteInteger {
  using Stored = uint8_t;
  static int read(uint8_t stored, DType dtype) {
    const int values = 1 << bit_width(dtype);
    const int low_bits = stored & (values - 1);
    return is_unsigned(dtype) || low_bits < values / 2 ? low_bits : low_bits - values;
  }
  static uint8_t write(auto value, Settings settings) {
    return cast_number<uint8_t>(value) & ((1 << bit_width(settings.to)) - 1);
  }
};

template <class Bits>
struct NarrowFloat {
  using Stored = Bits;
  static double read(Bits stored, DType dtype) { return decode_narrow_float(dtype, stored); }
  static Bits write(auto value, Settings settings) {
    return encode_narrow_float(settings.to, static_cast<double>(value), settings.rounding);
  }
};

template <class Body>
Converter::Loop with_codec(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::f32: return body(Native<float>{});
    case DType::f64: return body(Native<double>{});
    case DType::i8: return body(Native<int8_t>{});
    case DType::i16: return body(Native<int16_t>{});
    case DType::i32: return body(Native<int32_t>{});
    case DType::i64: return body(Native<int64_t>{});
    case DType::u8: return body(Native<uint8_t>{});
    case DType::u16: return body(Native<uint16_t>{});
    case DType::u32: return body(Native<uint32_t>{});
    case DType::u64: return body(Native<uint64_t>{});
    case DType::boolean: return body(Bool{});
    default: break;
  }
  if (is_integer(dtype)) return body(SubByteInteger{});
  require(is_float(dtype), dtype, " is no real number");
  return size_of(dtype) == 1 ? body(NarrowFloat<uint8_t>{}) : body(NarrowFloat<uint16_t>{});
}

template <class From, class To>
void convert(const void* from, int64_t step, void* to, int64_t count, Settings settings) {
  const auto* source = static_cast<const typename From::Stored*>(from);
  auto* target = static_cast<typename To::Stored*>(to);
  for (int64_t i = 0; i < count; ++i)
    target[i] = To::write(From::read(source[i * step], settings.from), settings);
}

Converter::Loop find_loop(DType from, DType to) {
  if (wide_type(from) == from) {
    return with_wide_type(from, [&]<class T>(T) {
      return with_codec(to, []<class To>(To) { return &convert<Native<T>, To>; });
    });
  }
  return with_wide_type(to, [&]<class T>(T) {
    return with_codec(from, []<class From>(From) { return &convert<From, Native<T>>; });
  });
}

}  // namespace

DType wide_type(DType dtype) {
  if (dtype == DType::f64 || dtype == DType::u64) return dtype;
  return is_float(dtype) ? DType::f32 : DType::i64;
}

int bit_width(DType dtype) {
  if (dtype == DType::i2 || dtype == DType::u2) return 2;
  if (dtype == DType::i4 || dtype == DType::u4 || dtype == DType::f4e2m1) return 4;
  return 8 * static_cast<int>(size_of(dtype));
}

Converter::Converter(DType from, DType to, Rounding rounding)
    : settings_{from, to, rounding}, loop_(find_loop(from, to)) {}

}  // namespace graft
