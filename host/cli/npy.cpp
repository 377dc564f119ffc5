// A file is the magic, a version, the header's length, the header as a Python dict, and the data:
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#include "npy.h"

#include <bit>
#include <cstring>

#include "files.h"

namespace graft::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";

bool numpy_lacks(DType dtype) { return dtype >= DType::bf16 && !is_container(dtype); }

// NumPy's letter for a type of number.
char kind_of(DType dtype) {
  if (numpy_lacks(dtype)) return 'V';
  if (dtype == DType::boolean) return 'b';
  if (dtype == DType::c64 || dtype == DType::c128) return 'c';
  return is_float(dtype) ? 'f' : is_unsigned(dtype) ? 'u' : 'i';
}

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

// Takes `size` bytes off the front.
std::string_view take(std::string_view& bytes, size_t size) {
  require(size <= bytes.size(), "the file is cut short: ", size - bytes.size(),
          " more bytes should follow");
  const std::string_view front = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return front;
}

struct Header {
  bool big_endian = false;
  char kind = 0;
  size_t item_size = 0;
  bool fortran_order = false;
  Sizes shape;
};

// All of the dict from the value of `key` on.
std::string_view value_of(std::string_view dict, std::string_view key) {
  const size_t colon = dict.find(':', dict.find(key));
  require(colon != std::string_view::npos, "the header has no ", key);
  return trim(dict.substr(colon + 1));
}

void parse_descr(std::string_view value, Header& header) {
  require(value.starts_with('\'') || value.starts_with('"'),
          "it holds records; save each field as an array of its own");
  const std::string_view descr = value.substr(1, value.find(value[0], 1) - 1);
  require(descr != "|O", "it holds pickled objects; save strings with astype(str)");
  const auto size = descr.size() > 2 ? parse_sizes(descr.substr(2), ',') : std::nullopt;
  // With empty items, the file's size would not bound their count.
  require(size && size->size() == 1 && (*size)[0] > 0, "Graft has no element type \"", descr, '"');
  header.big_endian = descr[0] == '>';
  header.kind = descr[1];
  header.item_size = (*size)[0] * (header.kind == 'U' ? sizeof(char32_t) : 1);
}

Header take_header(std::string_view& bytes) {
  require(bytes.starts_with(magic), "it is no .npy file; write one with numpy.save");
  const int version = static_cast<unsigned char>(take(bytes, magic.size() + 2)[magic.size()]);
  require(version >= 1 && version <= 3, "version ", version, " of the format is unknown");
  const std::string_view length_bytes = take(bytes, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  const std::string_view dict = take(bytes, length);

  Header header;
  parse_descr(value_of(dict, "descr"), header);
  header.fortran_order = value_of(dict, "fortran_order").starts_with("True");
  const std::string_view tuple = value_of(dict, "shape");
  const auto shape = tuple.starts_with('(') ? parse_sizes(tuple.substr(1, tuple.find(')') - 1), ',')
                                            : std::nullopt;
  require(shape.has_value(), "the header's shape is damaged");
  header.shape = *shape;
  return header;
}

DType dtype_of_header(const Header& header, DType raw_type) {
  if (header.kind == 'S' || header.kind == 'U') return DType::string;
  // ml_dtypes saves float8_e5m2 as "f1".
  const bool raw = header.kind == 'V' || (header.kind == 'f' && header.item_size == 1);
  if (raw && numpy_lacks(raw_type) && size_of(raw_type) == header.item_size) return raw_type;
  for (DType dtype = DType::f32; !numpy_lacks(dtype); dtype = DType{std::to_underlying(dtype) + 1})
    if (dtype != DType::string && kind_of(dtype) == header.kind &&
        size_of(dtype) == header.item_size)
      return dtype;
  fail("it holds elements of type \"", header.kind, header.item_size, "\"; the model wants ",
       raw_type);
}

void swap_byte_order(std::string& data, const Header& header) {
  if (header.kind == 'S') return;
  const size_t word = header.kind == 'U'   ? sizeof(char32_t)
                      : header.kind == 'c' ? header.item_size / 2
                                           : header.item_size;
  for (char* at = data.data(); at < data.data() + data.size(); at += word)
    std::reverse(at, at + word);
}

std::string to_row_major(const std::string& data, const Header& header) {
  const Sizes strides = strides_of(header.shape);
  std::string result(data.size(), '\0');
  for (size_t source = 0; source * header.item_size < data.size(); ++source) {
    size_t rest = source;
    size_t target = 0;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      target += rest % header.shape[axis] * strides[axis];
      rest /= header.shape[axis];
    }
    data.copy(&result[target * header.item_size], header.item_size, source * header.item_size);
  }
  return result;
}

// Paths are the standard library's one Unicode converter that is not deprecated.
template <class Convert>
auto convert_text(const Convert& convert) {
  try {
    return convert();
  } catch (const std::filesystem::filesystem_error&) {
    fail("a string is not valid Unicode");
  }
}

std::string utf8_of(std::string_view utf32) {
  std::u32string text(utf32.size() / sizeof(char32_t), U'\0');
  std::memcpy(text.data(), utf32.data(), utf32.size());
  return convert_text([&] { return std::filesystem::path(text).string(); });
}

std::u32string utf32_of(const GraftString& utf8) {
  return convert_text(
      [&] { return std::filesystem::path(std::string_view(utf8.data, utf8.size)).u32string(); });
}

// Strings have a fixed width, filled with zeros.
Array strings_from(std::string_view data, const Header& header) {
  std::vector<std::string> texts(product(header.shape));
  std::vector<GraftString> items;
  items.reserve(texts.size());
  for (std::string& text : texts) {
    const std::string_view item = take(data, header.item_size);
    text = header.kind == 'U' ? utf8_of(item) : item;
    items.push_back({text.data(), text.find_last_not_of('\0') + 1});
  }
  return Array(describe_tensor(DType::string, header.shape, items.data()));
}

void write_with_header(const std::filesystem::path& path, const std::string& descr, Ints shape,
                       std::string_view data) {
  std::string dict = cat("{'descr': '<", descr, "', 'fortran_order': False, 'shape': (",
                         join(shape), shape.size() == 1 ? "," : "", "), }");
  // The data starts on a multiple of 64 bytes.
  const size_t before = magic.size() + 4;
  dict.append(63 - (before + dict.size()) % 64, ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(dict.size() & 0xff),
                                       static_cast<char>(dict.size() >> 8)};
  write_file(path, {magic, version_and_length, dict, data});
}

void write_strings(const std::filesystem::path& path, Tensor tensor) {
  std::vector<std::u32string> texts;
  texts.reserve(tensor.count());
  size_t width = 1;
  for (const GraftString& item : tensor.span<GraftString>())
    width = std::max(width, texts.emplace_back(utf32_of(item)).size());
  std::u32string data;
  for (const std::u32string& text : texts) data.append(text).append(width - text.size(), U'\0');
  write_with_header(path, cat('U', width), tensor.dims(),
                    {reinterpret_cast<const char*>(data.data()), data.size() * sizeof(char32_t)});
}

}  // namespace

Array parse_npy(std::string_view bytes, DType raw_type) {
  const Header header = take_header(bytes);
  const DType dtype = dtype_of_header(header, raw_type);
  // As in NumPy, an empty axis does not excuse the others.
  auto most = static_cast<int64_t>(header.item_size);
  for (const int64_t size : header.shape)
    require(!__builtin_mul_overflow(most, std::max<int64_t>(size, 1), &most),
            "the header's sizes are too large");
  std::string data(take(bytes, product(header.shape) * header.item_size));
  if (header.big_endian) swap_byte_order(data, header);
  if (header.fortran_order) data = to_row_major(data, header);
  if (dtype == DType::string) return strings_from(data, header);
  return Array(describe_tensor(dtype, header.shape, data.data()));
}

Array read_npy(const std::filesystem::path& path, DType raw_type) {
  const std::string bytes = read_file(path);
  try {
    return parse_npy(bytes, raw_type);
  } catch (const Error& error) {
    fail(path.string(), ": ", error.what());
  }
}

void write_npy(const std::filesystem::path& path, Tensor tensor) {
  if (tensor.dtype() == DType::string) return write_strings(path, tensor);
  write_with_header(path, cat(kind_of(tensor.dtype()), size_of(tensor.dtype())), tensor.dims(),
                    {tensor.data<char>(), tensor.byte_size()});
}

std::optional<Sizes> parse_sizes(std::string_view text, char separator) {
  constexpr int64_t beyond_any_memory = int64_t{1} << 48;
  Sizes sizes;
  while (!trim(text).empty()) {
    const std::string_view item = trim(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.find(separator), text.size() - 1) + 1);
    int64_t size = -1;
    const char* end = std::from_chars(item.begin(), item.end(), size).ptr;
    if (end != item.end() || size < 0 || size >= beyond_any_memory) return std::nullopt;
    sizes.push_back(size);
  }
  return sizes;
}

}  // namespace graft::cli
