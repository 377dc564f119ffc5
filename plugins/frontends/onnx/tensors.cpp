#include "tensors.h"

#include <bit>

#include "common/wire_fields.h"
#include "external_data.h"
#include "types.h"

namespace graft::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX's bytes are copied as they are");

// A few bytes can describe a sparse tensor of any size. Protobuf sets this limit for dense ones.
constexpr size_t max_densified_bytes = size_t{1} << 31;

// The fields of a TensorProto that may hold its elements.
enum class Storage : uint8_t {
  float_data = 4,
  int32_data = 5,
  string_data = 6,
  int64_data = 7,
  double_data = 10,
  uint64_data = 11
};

Storage storage_of(DType dtype) {
  switch (dtype) {
    case DType::f32:
    case DType::c64: return Storage::float_data;
    case DType::f64:
    case DType::c128: return Storage::double_data;
    case DType::u32:
    case DType::u64: return Storage::uint64_data;
    case DType::i64: return Storage::int64_data;
    case DType::string: return Storage::string_data;
    default: return Storage::int32_data;
  }
}

// In place, so from the end. The first element has a byte's lowest bits.
void unpack(std::byte* data, size_t count, size_t per_byte) {
  const size_t bits = 8 / per_byte;
  const auto mask = static_cast<std::byte>((1 << bits) - 1);
  for (size_t i = count; i-- > 0;) data[i] = data[i / per_byte] >> (i % per_byte * bits) & mask;
}

size_t byte_size_of(DType dtype, const Sizes& shape) {
  const int64_t count = describe_tensor(dtype, shape, nullptr).count;
  return (Dim(count) * static_cast<int64_t>(size_of(dtype))).value();
}

// A tensor's elements, wherever they are stored. Their amount is checked before any is allocated.
class Elements {
 public:
  Elements(Graph graph, const proto::Tensor& tensor, const std::string& path)
      : tensor_(tensor),
        dtype_(element_type(tensor.data_type)),
        shape_(Ints(tensor.dims)),
        byte_size_(byte_size_of(dtype_, shape_)) {
    require(dtype_ != DType::string || !(tensor.raw_data || tensor.is_external),
            "strings cannot be stored as raw bytes");
    const size_t per_byte = elements_per_byte(dtype_);
    const size_t needed = (byte_size_ + per_byte - 1) / per_byte;
    raw_ = tensor.is_external ? external_bytes(graph, path, tensor.external_data, needed)
                              : tensor.raw_data;
    size_t stored = 0;
    for_each_piece([&](const void*, size_t size) { stored += size; });
    require(stored == needed, "it has ", stored, " bytes of data; ", dtype_, shape_, " needs ",
            needed);
  }

  DType dtype() const { return dtype_; }
  const Sizes& shape() const { return shape_; }
  // Null unless the file holds the elements just as memory would.
  const void* verbatim() const {
    if (raw_)
      return raw_->size() == byte_size_ && dtype_ != DType::boolean ? raw_->data() : nullptr;
    for (Fields fields(tensor_.message); dtype_ == DType::f32 && fields.next(); fields.skip()) {
      if (fields.number() != static_cast<uint32_t>(Storage::float_data)) continue;
      const std::string_view first = fields.reals<float>();
      return first.size() == byte_size_ ? first.data() : nullptr;
    }
    return nullptr;
  }

  void read_into(std::byte* data) const {
    std::byte* next = data;
    for_each_piece([&](const void* piece, size_t size) {
      next = std::copy_n(static_cast<const std::byte*>(piece), size, next);
    });
    if (const size_t per_byte = elements_per_byte(dtype_); per_byte > 1)
      unpack(data, byte_size_, per_byte);
    if (dtype_ == DType::boolean)
      for (std::byte& item : std::span(data, byte_size_)) item = std::min(item, std::byte{1});
  }

  template <class T = std::byte>
  std::vector<T> to_vector() const {
    std::vector<T> items(byte_size_ / sizeof(T));
    read_into(reinterpret_cast<std::byte*>(items.data()));
    return items;
  }

 private:
  // Visits runs of bytes that together are the elements, as raw_data would hold them.
  template <class Visit>
  void for_each_piece(const Visit& visit) const {
    const auto visit_bytes = [&](std::string_view bytes) { visit(bytes.data(), bytes.size()); };
    if (raw_) return visit_bytes(*raw_);

    const Storage storage = storage_of(dtype_);
    for (Fields fields(tensor_.message); fields.next();) {
      if (fields.number() != static_cast<uint32_t>(storage)) {
        fields.skip();
      } else if (storage == Storage::float_data) {
        visit_bytes(fields.reals<float>());
      } else if (storage == Storage::double_data) {
        visit_bytes(fields.reals<double>());
      } else if (storage == Storage::string_data) {
        const std::string_view text = fields.bytes();
        const GraftString item{text.data(), text.size()};
        visit(&item, sizeof(item));
      } else {
        fields.integers([&](int64_t item) { visit(&item, size_of(dtype_)); });
      }
    }
  }

  const proto::Tensor& tensor_;
  DType dtype_;
  Sizes shape_;
  size_t byte_size_;
  std::optional<std::string_view> raw_;
};

// The row-major places of `count` values, from either such places or coordinates.
std::vector<int64_t> places_of(const Elements& indices, int64_t count, const Sizes& shape) {
  const Sizes bounds = indices.shape().size() == 1 ? Sizes{product(shape)} : shape;
  const bool fits = indices.shape() == Sizes{count} ||
                    indices.shape() == Sizes{count, static_cast<int64_t>(shape.size())};
  require(indices.dtype() == DType::i64 && fits, "it has ", count, " values, but its indices are ",
          indices.dtype(), indices.shape());

  const auto coordinates = indices.to_vector<int64_t>();
  auto coordinate = coordinates.begin();
  std::vector<int64_t> places(count);
  for (int64_t& place : places) {
    for (const int64_t bound : bounds) {
      require(*coordinate >= 0 && *coordinate < bound, "index ", *coordinate, " is outside shape ",
              shape);
      place = place * bound + *coordinate++;
    }
  }
  return places;
}

template <class Read>
Value named_in_errors(std::string_view name, const Read& read) {
  try {
    return read();
  } catch (const protozero::exception&) {
    fail("tensor \"", name, "\": its data is damaged");
  } catch (const Error& error) {
    fail("tensor \"", name, "\": ", error.what());
  }
}

}  // namespace

size_t elements_per_byte(DType dtype) {
  switch (dtype) {
    case DType::u4:
    case DType::i4:
    case DType::f4e2m1: return 2;
    case DType::u2:
    case DType::i2: return 4;
    default: return 1;
  }
}

Value add_constant(const Builder& builder, const proto::Tensor& tensor, const std::string& path) {
  return named_in_errors(tensor.name, [&] {
    const Elements elements(builder.graph(), tensor, path);
    if (const void* bytes = elements.verbatim())
      return builder.constant(elements.dtype(), elements.shape(), bytes);
    // The host must see strings, to copy what they point to.
    if (elements.dtype() == DType::string)
      return builder.constant(DType::string, elements.shape(), elements.to_vector().data());
    const Value value = builder.constant(elements.dtype(), elements.shape());
    elements.read_into(value.constant().data());
    return value;
  });
}

Value add_constant(const Builder& builder, const proto::SparseTensor& sparse,
                   const std::string& path) {
  return named_in_errors(sparse.values.name, [&] {
    const Elements values(builder.graph(), sparse.values, path);
    const Sizes shape{Ints(sparse.dims)};
    const size_t byte_size = byte_size_of(values.dtype(), shape);
    require(byte_size <= max_densified_bytes, "shape ", shape, " is too large to make dense");

    const Value constant = builder.constant(values.dtype(), shape);
    const std::span dense(constant.constant().data(), byte_size);
    std::ranges::fill(dense, std::byte{0});
    if (const int64_t count = product(values.shape()); count > 0) {
      const auto places = places_of(Elements(builder.graph(), sparse.indices, path), count, shape);
      const auto items = values.to_vector();
      const size_t width = size_of(values.dtype());
      for (size_t i = 0; i < places.size(); ++i)
        std::copy_n(&items[i * width], width, &dense[places[i] * width]);
    }
    return values.dtype() == DType::string ? builder.constant(constant.constant()) : constant;
  });
}

}  // namespace graft::onnx
