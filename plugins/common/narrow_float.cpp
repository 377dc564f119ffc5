#include "common/narrow_float.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace graft {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// Codes are given without the sign, except that NaN may take the place of negative zero.
struct Format {
  int mantissa_bits;
  int bias;
  int sign;      // The bit's mask.
  int largest;   // The code of the largest finite value.
  int overflow;  // Infinity's code where there is one, else NaN's.
  int nan;

  bool has_infinity() const { return overflow != nan; }
  bool has_negative_zero() const { return nan != sign; }
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00};
    case DType::bf16: return {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0};
    case DType::f8e4m3fn: return {3, 7, 0x80, 0x7e, 0x7f, 0x7f};
    case DType::f8e4m3fnuz: return {3, 8, 0x80, 0x7f, 0x80, 0x80};
    case DType::f8e5m2: return {2, 15, 0x80, 0x7b, 0x7c, 0x7e};
    case DType::f8e5m2fnuz: return {2, 16, 0x80, 0x7f, 0x80, 0x80};
    // It has neither infinity nor NaN: it always saturates, and NaN becomes zero.
    case DType::f4e2m1: return {1, 1, 0x8, 0x7, 0x7, 0};
    default: fail(dtype, " is no narrow float");
  }
}

// float8_e8m0 is a bare exponent.
constexpr int exponent_bias = 127;
constexpr int exponent_nan = 255;

int encode_exponent(double value, Rounding rounding) {
  if (std::isnan(value)) return exponent_nan;
  const double magnitude = std::clamp(std::abs(value), 0x1p-200, 0x1p200);
  const int exponent = std::ilogb(magnitude);
  const double mantissa = std::ldexp(magnitude, -exponent);
  const bool rounds_up = (rounding.mode == Rounding::Mode::up && mantissa > 1) ||
                         (rounding.mode == Rounding::Mode::nearest && mantissa >= 1.5);
  const int code = exponent + exponent_bias + (rounds_up ? 1 : 0);
  const int nearest = std::clamp(code, 0, exponent_nan - 1);
  return code == nearest || rounding.saturate ? nearest : exponent_nan;
}

// Past `largest` where the magnitude is too great.
int encode_magnitude(const Format& format, double magnitude) {
  if (std::isinf(magnitude)) return format.largest + 1;
  const int exponent =
      std::max(magnitude == 0 ? -format.bias : std::ilogb(magnitude), 1 - format.bias);
  const double mantissa = std::nearbyint(std::ldexp(magnitude, format.mantissa_bits - exponent));
  // The mantissa's leading one, and any carry from rounding, add to the exponent's field.
  return ((exponent + format.bias - 1) << format.mantissa_bits) + static_cast<int>(mantissa);
}

}  // namespace

double decode_narrow_float(DType dtype, uint16_t bits) {
  if (dtype == DType::f8e8m0)
    return bits == exponent_nan ? not_a_number : std::ldexp(1.0, bits - exponent_bias);

  const Format format = format_of(dtype);
  if (bits == format.sign && !format.has_negative_zero()) return not_a_number;
  const double sign = (bits & format.sign) != 0 ? -1 : 1;
  const int code = bits & (format.sign - 1);
  if (code > format.largest) {
    const bool is_infinite = format.has_infinity() && code == format.overflow;
    return std::copysign(is_infinite ? std::numeric_limits<double>::infinity() : not_a_number,
                         sign);
  }
  const int field = std::max(code >> format.mantissa_bits, 1);
  const int mantissa = code - ((field - 1) << format.mantissa_bits);
  return sign * std::ldexp(mantissa, field - format.bias - format.mantissa_bits);
}

uint16_t encode_narrow_float(DType dtype, double value, Rounding rounding) {
  if (dtype == DType::f8e8m0) return encode_exponent(value, rounding);

  const Format format = format_of(dtype);
  const int sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return sign | format.nan;
  const int code = encode_magnitude(format, std::abs(value));
  if (code > format.largest)
    return sign | (rounding.saturate && size_of(dtype) == 1 ? format.largest : format.overflow);
  return code == 0 && !format.has_negative_zero() ? 0 : sign | code;
}

}  // namespace graft
