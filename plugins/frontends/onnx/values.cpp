// The numbers in the switches are the field numbers of onnx-data.proto.
#include "values.h"

#include "common/wire_fields.h"
#include "tensors.h"

namespace graft::onnx {
namespace {

class ValueReader {
 public:
  ValueReader(const Builder& builder, std::string path)
      : builder_(builder), path_(std::move(path)) {}

  Value read(std::string_view message, DType dtype) const {
    if (!is_container(dtype)) {
      const proto::Tensor tensor = proto::parse_tensor(message);
      return named(add_constant(builder_, tensor, path_), tensor.name);
    }
    std::string_view name;
    for (Fields fields(message); fields.next();) {
      if (fields.number() == 1) {
        name = fields.bytes();
      } else {
        fields.skip();
      }
    }
    const Items items = is_map(dtype) ? keys_and_values(message, dtype) : items_of(message, dtype);
    return named(builder_.constant(dtype, {std::ssize(items)}, items.data()), name);
  }

 private:
  using Items = std::vector<GraftTensor>;

  static Value named(Value value, std::string_view name) {
    Builder::set_name(value, name);
    return value;
  }

  // A sequence and an optional have the same fields: one for each kind of item.
  Items items_of(std::string_view message, DType container) const {
    Items items;
    for (Fields fields(message); fields.next();) {
      if (fields.number() < 3 || fields.number() > 7) {
        fields.skip();
        continue;
      }
      const Value item = read(fields.bytes(), inner_of(container));
      require(item.dtype() == inner_of(container), "an item is ", item.dtype(), " in a ",
              container);
      items.push_back(*item.constant().raw());
    }
    require(outer_of(container) != DType::optional || items.size() <= 1, "an optional has ",
            items.size(), " values");
    return items;
  }

  Items keys_and_values(std::string_view message, DType map) const {
    std::vector<int64_t> integers;
    std::vector<GraftString> texts;
    Items values;
    for (Fields fields(message); fields.next();) {
      switch (fields.number()) {
        case 3: fields.integers([&](int64_t key) { integers.push_back(key); }); break;
        case 4: {
          const std::string_view key = fields.bytes();
          texts.push_back({key.data(), key.size()});
          break;
        }
        case 5: values = items_of(fields.bytes(), map); break;
        default: fields.skip();
      }
    }
    const Value keys =
        outer_of(map) == DType::string_map ? builder_.list(texts) : builder_.list(integers);
    require(keys.constant().count() == std::ssize(values), "a map has ", keys.constant().count(),
            " keys and ", values.size(), " values");
    return {*keys.constant().raw(), *joined(values, inner_of(map)).constant().raw()};
  }

  Value joined(const Items& scalars, DType dtype) const {
    std::vector<std::byte> elements;
    for (const GraftTensor& raw : scalars) {
      const Tensor scalar(&raw);
      require(!is_container(dtype) && scalar.count() == 1,
              "a map's values must be single elements");
      elements.insert(elements.end(), scalar.data(), scalar.data() + scalar.byte_size());
    }
    return builder_.constant(dtype, {std::ssize(scalars)}, elements.data());
  }

  Builder builder_;
  std::string path_;
};

}  // namespace

Value read_value(const Source& source, const Builder& builder) {
  const std::vector<Value> wanted = builder.graph().arguments();
  const DType dtype = wanted.empty() ? DType::undefined : wanted.front().dtype();
  try {
    return ValueReader(builder, source.path).read(source.bytes, dtype);
  } catch (const protozero::exception&) {
    fail("the file is damaged, or holds no ", dtype);
  }
}

}  // namespace graft::onnx
