#include "common/convert.h"

#include <bit>
#include <cmath>
#include <limits>

#include "common/strided.h"
#include "common/wide_vectors.h"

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
  static int read(uint8_t stored, DType /*dtype*/) { return std::min<uint8_t>(stored, 1); }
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

// The floats of 16 bits have no branches, so that their loops become vectors. A double would be
// rounded twice on the way through float.
struct Half : NarrowFloat<uint16_t> {
  static float read(uint16_t stored, DType /*dtype*/) {
    const int32_t shifted = (stored & 0x7fff) << 13;
    const auto finite = std::bit_cast<uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F);
    return std::bit_cast<float>((stored & 0x8000U) << 16 | finite |
                                (shifted >= 0x7c00 << 13 ? 0x7f800000 : 0));
  }
  template <class T>
  static uint16_t write(T value, Settings settings) {
    if constexpr (std::is_same_v<T, double>) return NarrowFloat::write(value, settings);
    const auto number = static_cast<float>(value);
    const float magnitude = std::abs(number);
    const auto bits = std::bit_cast<uint32_t>(magnitude);
    // Beside 0.5, a float has the spacing of the subnormal halves.
    const uint32_t subnormal = std::bit_cast<uint32_t>(magnitude + 0.5F) & 0x7ff;
    const uint32_t normal = (bits - (112U << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    const uint32_t finite = magnitude < 0x1p-14F ? subnormal : normal;
    const uint32_t beyond = std::isnan(number) ? 0x7e00 : 0x7c00;
    return (std::bit_cast<uint32_t>(number) >> 16 & 0x8000) |
           (magnitude < 0x1p16F ? finite : beyond);
  }
};

struct BrainFloat : NarrowFloat<uint16_t> {
  static float read(uint16_t stored, DType /*dtype*/) {
    return std::bit_cast<float>(uint32_t{stored} << 16);
  }
  using NarrowFloat::write;
  static uint16_t write(float value, Settings /*settings*/) {
    const auto bits = std::bit_cast<uint32_t>(value);
    return std::isnan(value) ? (bits >> 16 & 0x8000) | 0x7fc0
                             : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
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
    case DType::f16: return body(Half{});
    case DType::bf16: return body(BrainFloat{});
    default: break;
  }
  if (is_integer(dtype)) return body(SubByteInteger{});
  require(is_float(dtype), dtype, " is no real number");
  return body(NarrowFloat<uint8_t>{});
}

// The usual case, which vectors can do. False if a float was beyond int32.
template <class To>
bool truncate_floats(const float* __restrict from, To* __restrict to, int64_t count) {
  int misfits = 0;
  for (int64_t i = 0; i < count; ++i) {
    const bool fits = std::abs(from[i]) < 0x1p31F;
    misfits |= fits ? 0 : 1;
    to[i] = static_cast<To>(static_cast<int32_t>(fits ? from[i] : 0));
  }
  return misfits == 0;
}

void copy(const void* from, int64_t step, void* to, int64_t count, Settings settings) {
  copy_matrix(static_cast<const std::byte*>(from), static_cast<std::byte*>(to), {},
              {count, {step, 1}}, size_of(settings.from));
}

// Gathers a block at a time in one type, and converts it from there.
void convert_by_way_of(DType middle, const void* from, int64_t step, void* to, int64_t count,
                       Settings settings) {
  const Converter gather(settings.from, middle);
  const Converter finish(middle, settings.to, settings.rounding);
  const auto stride = step * static_cast<int64_t>(size_of(settings.from));
  std::array<uint64_t, 1024> block;
  for (int64_t done = 0; done < count; done += std::ssize(block)) {
    const int64_t length = std::min(std::ssize(block), count - done);
    gather(static_cast<const std::byte*>(from) + done * stride, step, block.data(), length);
    finish(block.data(), 1, static_cast<std::byte*>(to) + done * size_of(settings.to), length);
  }
}

// For two types of which neither is wide.
void convert_twice(const void* from, int64_t step, void* to, int64_t count, Settings settings) {
  const DType middle = size_of(settings.from) <= 2 ? DType::f32 : wide_type(settings.from);
  convert_by_way_of(middle, from, step, to, count, settings);
}

template <class From, class To>
void convert(const void* from, int64_t step, void* to, int64_t count, Settings settings) {
  if (step != 1) return convert_by_way_of(settings.from, from, step, to, count, settings);
  using Stored = typename To::Stored;
  const auto* __restrict source = static_cast<const typename From::Stored*>(from);
  auto* __restrict target = static_cast<Stored*>(to);
  if constexpr (std::is_same_v<From, Native<float>> && std::is_same_v<To, Native<Stored>> &&
                std::is_integral_v<Stored>) {
    if (in_wide_vectors([=] { return truncate_floats(source, target, count); })) return;
  }
  for (int64_t i = 0; i < count; ++i)
    target[i] = To::write(From::read(source[i], settings.from), settings);
}

Converter::Loop find_loop(DType from, DType to) {
  if (from == to) return copy;
  if (wide_type(from) != from && wide_type(to) != to) return convert_twice;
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
