// Pack and Unpack. Each result gathers the few numbers that it is made of.
#include <numeric>

#include "common/digit_groups.h"
#include "expansions.h"

namespace graft::functions {
namespace {

Expr divide_up(const Expr& size, int64_t divisor) { return (size + (divisor - 1)) / divisor; }

// Works on the int64 rows along one axis, which counts from the end.
struct Rows {
  // Zeros follow each row, so that the last result can read past its end.
  Expr padded(const Expr& x, int64_t zeros) const {
    return op("Pad", {x, Sizes{0, zeros}, Expr(), Sizes{axis}});
  }

  // Makes a list broadcast along the axis.
  Expr along(const Expr& list) const {
    Sizes axes;
    for (int64_t added = 1; added < -axis; ++added) axes.push_back(added);
    return axes.empty() ? list : unsqueeze(list, axes);
  }

  // Reads a stream of numbers of `from` bits as `count` numbers of `to` bits.
  Expr recut(const Expr& x, int64_t from, int64_t to, const Expr& count) const {
    const auto shift = [](const char* direction, const Expr& bits, const Expr& distance) {
      return op("BitShift", {bits, distance}, {{"direction", direction}});
    };
    const int64_t spanned = (from - std::gcd(from, to) + to - 1) / from + 1;
    const Expr source = padded(x, spanned);
    const Expr start = iota(count) * to;
    const Expr first = start / from;
    const Expr skipped = along(start - first * from);
    Expr bits = shift("RIGHT", gather(source, first, axis), skipped);
    for (int64_t next = 1; next < spanned; ++next) {
      const Expr more = shift("LEFT", gather(source, first + next, axis), next * from - skipped);
      bits = op("BitwiseOr", {bits, more});
    }
    return op("BitwiseAnd", {bits, INT64_MAX >> (63 - to)});
  }

  int64_t axis;
};

std::optional<Rows> rows_of(const Function& f) {
  const int64_t axis = f.integer("axis");
  if (axis < 0) return Rows{axis};
  if (!f[0].type().has_rank()) return std::nullopt;
  return Rows{axis - static_cast<int64_t>(f[0].type().rank())};
}

int64_t bits_of(Value words) { return static_cast<int64_t>(8 * size_of(words.dtype())); }

Exprs pack(const Function& f) {
  const auto rows = rows_of(f);
  if (!rows) return {};
  const DigitGroups groups(f);
  const Expr codes = rows->padded(cast(f[0], DType::i64), groups.size - 1);
  const Expr count = divide_up(dim(f[0], rows->axis), groups.size);
  Expr numbers;
  for (int64_t digit = groups.size - 1; digit >= 0; --digit) {
    numbers = plus(numbers ? numbers * groups.radix : numbers,
                   gather(codes, iota(count) * groups.size + digit, rows->axis));
  }
  const Value words = f.node().output();
  const Expr length = divide_up(count * groups.bits, bits_of(words));
  return {cast(rows->recut(numbers, groups.bits, bits_of(words), length), words.dtype())};
}

Exprs unpack(const Function& f) {
  const auto rows = rows_of(f);
  if (!rows) return {};
  const DigitGroups groups(f);
  const Expr count = cast(f[1], DType::i64);
  const Expr numbers = rows->recut(cast(f[0], DType::i64), bits_of(f[0]), groups.bits,
                                   divide_up(count, groups.size));
  if (groups.size == 1) return {cast(numbers, DType::u8)};
  const Expr places = iota(count);
  const Expr weights = op("Pow", {groups.radix, op("Mod", {places, groups.size})});
  const Expr digits = gather(numbers, places / groups.size, rows->axis) / rows->along(weights);
  return {cast(op("Mod", {digits, groups.radix}), DType::u8)};
}

}  // namespace

void add_packing_expansions(Expansions& table) {
  table["Pack"] = pack;
  table["Unpack"] = unpack;
}

}  // namespace graft::functions
