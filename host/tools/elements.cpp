#include "tools/elements.h"

#include <cmath>
#include <cstring>
#include <limits>

namespace graft::tools {
namespace {

// A floating type narrower than float32.
struct Minifloat {
  // What stands for NaN.
  enum class Nan : uint8_t { top_exponent, all_ones, negative_zero, none };

  int exponent_bits;
  int mantissa_bits;
  int bias;
  Nan nan;

  uint32_t sign_bit() const { return 1U << (exponent_bits + mantissa_bits); }

  double decode(uint32_t code) const {
    constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
    const uint32_t magnitude = code & (sign_bit() - 1);
    const uint32_t mantissa = magnitude & ((1U << mantissa_bits) - 1);
    const int exponent = static_cast<int>(magnitude >> mantissa_bits);
    const double sign = code & sign_bit() ? -1 : 1;
    if (nan == Nan::top_exponent && exponent == (1 << exponent_bits) - 1)
      return mantissa ? not_a_number : sign * std::numeric_limits<double>::infinity();
    if (nan == Nan::all_ones && magnitude == sign_bit() - 1) return not_a_number;
    if (nan == Nan::negative_zero && code == sign_bit()) return not_a_number;
    if (exponent == 0 && mantissa_bits > 0)
      return sign * std::ldexp(mantissa, 1 - bias - mantissa_bits);
    return sign * std::ldexp(mantissa | 1U << mantissa_bits, exponent - bias - mantissa_bits);
  }

  // Rounds towards zero. Codes below that of 1 are in the order of their values.
  uint32_t encode_fraction(double value) const {
    const uint32_t one = static_cast<uint32_t>(bias) << mantissa_bits;
    uint32_t code = 0;
    for (uint32_t bit = sign_bit() / 2; bit > 0; bit /= 2)
      if ((code | bit) <= one && decode(code | bit) <= std::abs(value)) code |= bit;
    return value < 0 && code > 0 ? code | sign_bit() : code;
  }
};

std::optional<Minifloat> minifloat_of(DType dtype) {
  using enum Minifloat::Nan;
  switch (dtype) {
    case DType::f16: return Minifloat{5, 10, 15, top_exponent};
    case DType::bf16: return Minifloat{8, 7, 127, top_exponent};
    case DType::f8e5m2: return Minifloat{5, 2, 15, top_exponent};
    case DType::f8e4m3fn: return Minifloat{4, 3, 7, all_ones};
    case DType::f8e8m0: return Minifloat{8, 0, 127, all_ones};
    case DType::f8e4m3fnuz: return Minifloat{4, 3, 8, negative_zero};
    case DType::f8e5m2fnuz: return Minifloat{5, 2, 16, negative_zero};
    case DType::f4e2m1: return Minifloat{2, 1, 1, none};
    default: return std::nullopt;
  }
}

int bit_width(DType dtype) {
  if (dtype == DType::i2 || dtype == DType::u2) return 2;
  if (dtype == DType::i4 || dtype == DType::u4 || dtype == DType::f4e2m1) return 4;
  return static_cast<int>(size_of(dtype)) * 8;
}

uint64_t read_bits(Tensor tensor, int64_t index) {
  const size_t size = size_of(tensor.dtype());
  uint64_t bits = 0;
  std::memcpy(&bits, tensor.data() + index * size, std::min(size, sizeof(bits)));
  return bits & ~uint64_t{0} >> (64 - bit_width(tensor.dtype()));
}

void write_bits(Tensor tensor, int64_t index, uint64_t bits) {
  const size_t size = size_of(tensor.dtype());
  bits &= ~uint64_t{0} >> (64 - bit_width(tensor.dtype()));
  std::memcpy(tensor.data() + index * size, &bits, size);
}

}  // namespace

long double read_number(Tensor tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::f32 || dtype == DType::c64) return tensor.data<float>()[index];
  if (dtype == DType::f64 || dtype == DType::c128) return tensor.data<double>()[index];
  const uint64_t bits = read_bits(tensor, index);
  if (const auto minifloat = minifloat_of(dtype)) return minifloat->decode(bits);
  if (dtype == DType::boolean) return bits != 0;
  if (is_unsigned(dtype)) return bits;
  const int spare = 64 - bit_width(dtype);
  return static_cast<int64_t>(bits << spare) >> spare;
}

void write_small_number(Tensor tensor, int64_t index, double value) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::f32 || dtype == DType::c64) {
    tensor.data<float>()[index] = static_cast<float>(value);
  } else if (dtype == DType::f64 || dtype == DType::c128) {
    tensor.data<double>()[index] = value;
  } else if (const auto minifloat = minifloat_of(dtype)) {
    write_bits(tensor, index, minifloat->encode_fraction(value));
  } else {
    write_bits(tensor, index, static_cast<uint64_t>(value));
  }
}

std::string short_number(double number) {
  std::array<char, 32> digits{};
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), number, std::chars_format::general, 2).ptr};
}

std::string map_text(Tensor map) {
  constexpr int64_t shown = 6;
  const Tensor keys(map.data<GraftTensor>());
  const Tensor values(map.data<GraftTensor>() + 1);
  std::vector<std::string> entries;
  for (int64_t i = 0; i < std::min(keys.count(), shown); ++i)
    entries.push_back(cat(element_text(keys, i), ": ", element_text(values, i)));
  if (keys.count() > shown) entries.emplace_back("...");
  return cat('{', join(entries), '}');
}

std::string element_text(Tensor tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  const auto number = [&](int64_t at) {
    const long double value = read_number(tensor, at);
    if (is_unsigned(dtype)) return cat(static_cast<uint64_t>(value));
    if (is_integer(dtype)) return cat(static_cast<int64_t>(value));
    if (dtype == DType::boolean) return cat(value != 0);
    if (dtype == DType::f64 || dtype == DType::c128) return cat(static_cast<double>(value));
    return cat(static_cast<float>(value));
  };
  if (is_container(dtype)) {
    const Tensor item(tensor.data<GraftTensor>() + index);
    return is_map(item.dtype()) ? map_text(item) : cat(item.dtype(), item.dims());
  }
  if (dtype == DType::string) {
    const GraftString& text = tensor.data<GraftString>()[index];
    return cat('"', std::string_view(text.data, text.size), '"');
  }
  if (is_complex(dtype)) return cat('(', number(2 * index), ", ", number(2 * index + 1), ')');
  return number(index);
}

}  // namespace graft::tools
