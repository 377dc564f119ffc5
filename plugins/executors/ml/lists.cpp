#include "lists.h"

#include <bit>
#include <cmath>

#include "common/convert.h"

namespace graft::ml {
namespace {

DType dtype_of_items(const GraftAttribute& attribute) {
  switch (attribute.kind) {
    case GRAFT_ATTRIBUTE_INT:
    case GRAFT_ATTRIBUTE_INTS: return DType::i64;
    case GRAFT_ATTRIBUTE_FLOAT:
    case GRAFT_ATTRIBUTE_FLOATS: return DType::f32;
    default: return DType::string;
  }
}

// `describe_input(index)` gives a tensor attribute.
GraftTensor find_list(const auto& node, Names names, const auto& describe_input) {
  const std::vector<std::string> tensors = node.texts(tensor_attributes);
  GraftTensor list = describe_tensor(DType::undefined, {0}, nullptr);
  for (const char* name : names) {
    GraftTensor found{};
    if (const auto place = std::ranges::find(tensors, name); place != tensors.end()) {
      found = describe_input(1 + (place - tensors.begin()));
    } else if (const GraftAttribute* attribute = node.find(name)) {
      found = describe_tensor(dtype_of_items(*attribute), {static_cast<int64_t>(attribute->count)},
                              attribute->items);
    }
    if (found.count == 0) continue;
    require(list.count == 0, "it may have only one of the attributes ", join(names));
    list = found;
  }
  return list;
}

template <class Wide>
std::vector<Wide> converted(Tensor list) {
  std::vector<Wide> items(list.count());
  if (items.empty()) return items;
  require(is_float(list.dtype()) || is_integer(list.dtype()), "an attribute holds ", list.dtype(),
          " where numbers are needed");
  Converter(list.dtype(), dtype_of<Wide>)(list.data(), 1, items.data(), list.count());
  return items;
}

// Equal for equal numbers of one type.
int64_t number_key(Tensor x, int64_t i) {
  const auto of_real = [](double real) {
    return std::isnan(real) ? -1 : std::bit_cast<int64_t>(real + 0.0);  // -0 + 0 is 0.
  };
  switch (x.dtype()) {
    case DType::i64: return x.data<int64_t>()[i];
    case DType::i32: return x.data<int32_t>()[i];
    case DType::i16: return x.data<int16_t>()[i];
    case DType::f32: return of_real(x.data<float>()[i]);
    case DType::f64: return of_real(x.data<double>()[i]);
    default: fail("keys cannot be ", x.dtype());
  }
}

}  // namespace

List::List(Node node, Names names)
    : tensor_(find_list(node, names, [&](size_t input) {
        const Tensor constant = node.input(input).constant();
        require(static_cast<bool>(constant), "input ", input, " must be a constant");
        return describe_tensor(constant.dtype(), {constant.count()}, constant.data());
      })) {}

List::List(const Inference& op, Names names)
    : tensor_(find_list(op, names, [&](size_t input) {
        const Type type = op.input(input);
        require(type.is_static() && !is_container(type.dtype()), "input ", input,
                " must be a constant");
        return describe_tensor(type.dtype(), {type.count().value()}, nullptr);
      })) {}

std::vector<double> List::reals() const { return converted<double>(Tensor(&tensor_)); }
std::vector<int64_t> List::integers() const { return converted<int64_t>(Tensor(&tensor_)); }

Items::Items(const List& list) {
  const Tensor source(&list.tensor());
  auto& [copy, elements, texts] = *storage_;
  elements.assign(source.data(), source.data() + source.byte_size());
  copy = describe_tensor(list.dtype(), {list.size()}, elements.data());
  if (list.dtype() != DType::string) return;
  texts.reserve(list.size());
  for (GraftString& text : tensor().span<GraftString>())
    text.data = texts.emplace_back(text.data, text.size).data();
}

Index::Index(const List& list) : items_(list) {
  const Tensor items = items_.tensor();
  for (int64_t i = 0; i < items.count(); ++i)
    (items.dtype() == DType::string ? texts_[text_at(items, i)] : numbers_[number_key(items, i)]) =
        i;
}

int64_t Index::find(Tensor x, int64_t i) const {
  const auto place_in = [](const auto& places, auto key) {
    const auto found = places.find(key);
    return found == places.end() ? absent : found->second;
  };
  return x.dtype() == DType::string ? place_in(texts_, text_at(x, i))
                                    : place_in(numbers_, number_key(x, i));
}

}  // namespace graft::ml
