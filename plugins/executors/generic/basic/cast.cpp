// Kernels that pass their input on, as it is or in another element type.
#include <cmath>

#include "basic/basic.h"
#include "common/convert.h"
#include "share.h"

namespace graft::generic::basic {
namespace {

// Also takes "INF" and "NaN" in any case, and ignores the locale.
template <class T>
std::optional<T> parse_whole(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  if (text.starts_with('+')) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

// Integers keep all their digits; any other number goes through double.
template <class T>
void parse_strings(const Call& call, const Converter& from_exact, const Converter& from_double) {
  std::byte* out = call.output().data();
  for (const GraftString& string : call.input(0).span<GraftString>()) {
    const std::string_view text(string.data, string.size);
    if (const auto exact = parse_whole<T>(text)) {
      from_exact(&*exact, 1, out, 1);
    } else {
      const auto value = parse_whole<double>(text);
      require(value.has_value(), "the string \"", text, "\" is no number");
      from_double(&*value, 1, out, 1);
    }
    out += element_size(call.output());
  }
}

template <class T>
void append_number(std::string& text, T value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return append_text(text, "NaN");
    if (std::isinf(value)) return append_text(text, value > 0 ? "INF" : "-INF");
  }
  append_text(text, value);
}

template <class T>
void print_numbers(const Call& call, const Converter& widen) {
  const std::byte* in = call.input(0).data();
  const auto strings = call.output().span<GraftString>();
  std::string all;
  for (GraftString& string : strings) {
    T value{};
    widen(in, 1, &value, 1);
    in += element_size(call.input(0));
    const size_t start = all.size();
    append_number(all, value);
    string.size = all.size() - start;
  }
  auto* memory = static_cast<char*>(call.allocate_for_run(all.size()));
  all.copy(memory, all.size());
  for (GraftString& string : strings) string.data = std::exchange(memory, memory + string.size);
}

void prepare_numeric_cast(const Preparation& op, DType from, DType to, Rounding rounding) {
  op.run([=, convert = Converter(from, to, rounding)](const Call& call) {
    share(call, call.output().count(), call.output().count(), [&](int64_t begin, int64_t end) {
      convert(call.input(0).data() + begin * size_of(from), 1,
              call.output().data() + begin * size_of(to), end - begin);
    });
  });
}

void prepare_cast(const Preparation& op, Rounding rounding) {
  const DType from = op.input(0).dtype();
  const DType to = op.output().dtype();
  if (from == to) return op.view(0, 0);
  if (from == DType::string) {
    return with_wide_type(wide_type(to), [&]<class T>(T) {
      op.run([exact = Converter(dtype_of<T>, to, rounding),
              inexact = Converter(DType::f64, to, rounding)](const Call& call) {
        parse_strings<T>(call, exact, inexact);
      });
    });
  }
  if (to != DType::string) return prepare_numeric_cast(op, from, to, rounding);
  with_wide_type(wide_type(from), [&]<class T>(T) {
    op.run([widen = Converter(from, dtype_of<T>)](const Call& call) {
      print_numbers<T>(call, widen);
    });
  });
}

Kernel compile_cast(Node node) {
  Rounding rounding{node.flag("saturate")};
  if (node.text("round_mode") == "down") rounding.mode = Rounding::Mode::down;
  if (node.text("round_mode") == "nearest") rounding.mode = Rounding::Mode::nearest;
  return prepared_by([rounding](const Preparation& op) { prepare_cast(op, rounding); });
}

void prepare_bit_cast(const Preparation& op) {
  if (op.output().dtype() != DType::boolean) return op.view(0, 0);
  // A bool must be 0 or 1.
  op.run([](const Call& call) {
    const auto* bytes = call.input(0).data<uint8_t>();
    std::transform(bytes, bytes + call.output().count(), call.output().data<bool>(),
                   [](uint8_t byte) { return byte != 0; });
  });
}

void prepare_dropout(const Preparation& op) {
  op.view(0, 0);
  if (!op.input(2) && !op.output(1)) return;
  op.run([](const Call& call) {
    const bool trains = call.input(2) && call.input(2).item<bool>();
    require(!trains || (call.input(1) && first_element<double>(call.input(1)) == 0),
            "training mode is not supported; export the model for inference");
    if (const Tensor mask = call.output(1)) std::fill_n(mask.data<bool>(), mask.count(), true);
  });
}

}  // namespace

void add_cast_kernels(KernelTable& table) {
  table["Cast"] = table["CastLike"] = {compile_cast};
  table["BitCast"] = entry_for(prepare_bit_cast);
  table["Dropout"] = entry_for(prepare_dropout);
}

}  // namespace graft::generic::basic
