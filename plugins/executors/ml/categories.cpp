// Ops that look up labels, and those that make or read maps.
#include <charconv>
#include <numeric>

#include "lists.h"
#include "ml.h"

namespace graft::ml {
namespace {

constexpr uint32_t grows = GRAFT_TRAIT_PURE | GRAFT_TRAIT_GROWS;

void require_keys(DType input, DType keys) {
  require(keys != DType::undefined, "it lists no keys");
  require(input == keys, "its input has ", input, "; its keys are ", keys);
}

// LabelEncoder and CategoryMapper. Where `keys` or `values` is empty, it stands for 0, 1, 2...
struct Encoding {
  Encoding(const auto& node, DType input)
      : keys(node, {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"}),
        values(node, {"values_strings", "values_int64s", "values_floats", "values_tensor"}),
        otherwise(node, {"default_tensor"}),
        output(values.dtype()) {
    if (const List texts(node, {"cats_strings", "classes_strings"}); texts.size() > 0) {
      require(input == DType::string || input == DType::i64, "its input is ", input,
              ", not string or int64");
      keys = texts;
      values = List(node, {"cats_int64s"});
      if (input != DType::string) std::swap(keys, values);
      output = input == DType::string ? DType::i64 : DType::string;
    }
    const bool is_numbered = List(node, {"classes_strings"}).size() > 0;
    require(keys.size() == values.size() || (is_numbered && keys.size() * values.size() == 0),
            "it has ", keys.size(), " keys and ", values.size(), " values");
    require(values.size() == 0 || values.dtype() == output, "its values are not ", output);
    if (keys.size() > 0 || !is_numbered) require_keys(input, keys.dtype());

    if (otherwise.size() == 0) {
      otherwise = List(node, {output == DType::string ? "default_string"
                              : is_float(output)      ? "default_float"
                                                      : "default_int64"});
    }
    require(
        otherwise.size() == 1 && (otherwise.dtype() == DType::string) == (output == DType::string),
        "its default is not one ", output);
  }

  List keys, values, otherwise;
  DType output;
};

void infer_encoder(const Inference& op) {
  op.set_output(0, op.input(0).with_dtype(Encoding(op, op.input(0).dtype()).output));
}

Kernel compile_encoder(Node node) {
  const Encoding encoding(node, node.input(0).dtype());
  const Items otherwise(encoding.otherwise);
  std::array<std::byte, sizeof(GraftString)> fill{};
  const Tensor given = otherwise.tensor();
  if (given.dtype() == encoding.output) {
    std::copy_n(given.data(), given.byte_size(), fill.data());
  } else {
    Converter(given.dtype(), encoding.output)(given.data(), 1, fill.data(), 1);
  }
  return Kernel::of([keys = Index(encoding.keys), values = Items(encoding.values), otherwise,
                     fill](const Call& call) {
    const Tensor x = call.input(0);
    const Tensor y = call.output();
    const size_t bytes = size_of(y.dtype());
    for (int64_t i = 0; i < x.count(); ++i) {
      const int64_t place = keys.size() > 0 ? keys.find(x, i) : x.data<int64_t>()[i];
      if (place < 0 || place >= std::max(keys.size(), values.size())) {
        std::copy_n(fill.data(), bytes, y.data() + i * bytes);
      } else if (values.size() > 0) {
        values.copy(place, y, i);
      } else {
        y.data<int64_t>()[i] = place;
      }
    }
  });
}

List categories_of(const auto& node) { return {node, {"cats_strings", "cats_int64s"}}; }

void infer_one_hot(const Inference& op) {
  const Type x = op.input(0).dtype() == DType::string ? op.input(0) : numbers_input(op);
  const List categories = categories_of(op);
  require_keys(x.dtype() == DType::string ? DType::string : DType::i64, categories.dtype());
  if (!x.has_rank()) return op.set_output(0, Type(DType::f32));
  Shape shape = x.shape();
  shape.push_back(categories.size());
  op.set_output(0, {DType::f32, shape});
}

Kernel compile_one_hot(Node node) {
  return Kernel::of([categories = Index(categories_of(node)),
                     allows_unknown = node.flag("zeros")](const Call& call) {
    GraftTensor keys = *call.input(0).raw();
    std::vector<int64_t> whole;
    if (const Tensor x = call.input(0); x.dtype() != DType::string) {
      whole.resize(x.count());
      Converter(x.dtype(), DType::i64)(x.data(), 1, whole.data(), x.count());
      keys = describe_tensor(DType::i64, x.shape(), whole.data());
    }
    const std::span<float> y = call.output().span<float>();
    std::ranges::fill(y, 0);
    for (int64_t i = 0; i < keys.count; ++i) {
      const int64_t place = categories.find(Tensor(&keys), i);
      require(place != Index::absent || allows_unknown, "element ", i, " is in no category");
      if (place != Index::absent) y[i * categories.size() + place] = 1;
    }
  });
}

DType map_of(DType keys, DType values) {
  require(keys == DType::string || keys == DType::i64, "it lists no strings or integers as keys");
  return nest(keys == DType::string ? DType::string_map : DType::integer_map, values);
}

struct Map {
  explicit Map(Tensor map) {
    require(map.count() == 2, "a map is two tensors, its keys and its values");
    keys = Tensor(map.data<GraftTensor>());
    values = Tensor(map.data<GraftTensor>() + 1);
    require(map_of(keys.dtype(), values.dtype()) == map.dtype() && keys.count() == values.count(),
            "the keys and values do not make a ", map.dtype());
  }

  Tensor keys, values;
};

List zipped_labels(const auto& node) {
  return {node, {"classlabels_strings", "classlabels_int64s"}};
}

void infer_zip_map(const Inference& op) {
  const Type x = op.input(0);
  const List labels = zipped_labels(op);
  require(x.dtype() == DType::f32, "its input is ", x.dtype(), ", not float32");
  op.set_output(0, {nest(DType::sequence, map_of(labels.dtype(), DType::f32)), {row_count(x)}});
  require(!differ(x.dim(-1), labels.size()), "it has ", labels.size(), " labels for ", x.dim(-1),
          " scores");
}

// All the maps share one list of keys, and one block of values.
Kernel compile_zip_map(Node node) {
  return Kernel::of([labels = Items(zipped_labels(node))](const Call& call) {
    const Tensor x = call.input(0);
    const Tensor maps = call.output();
    auto* scores = static_cast<float*>(call.allocate_for_run(x.byte_size()));
    auto* parts = static_cast<GraftTensor*>(call.allocate_for_run(2 * maps.byte_size()));
    std::copy_n(x.data<float>(), x.count(), scores);
    GraftTensor map = describe_tensor(inner_of(maps.dtype()), {2}, nullptr);
    GraftTensor values = describe_tensor(DType::f32, {labels.size()}, nullptr);
    for (int64_t row = 0; row < maps.count(); ++row) {
      values.data = scores + row * labels.size();
      map.data = parts + 2 * row;
      parts[2 * row] = *labels.tensor().raw();
      parts[2 * row + 1] = values;
      maps.data<GraftTensor>()[row] = map;
    }
  });
}

List vocabulary_of(const auto& node) { return {node, {"string_vocabulary", "int64_vocabulary"}}; }

void infer_dict_vectorizer(const Inference& op) {
  const DType map = op.input(0).dtype();
  const List vocabulary = vocabulary_of(op);
  require(map == map_of(vocabulary.dtype(), inner_of(map)) && !is_container(inner_of(map)),
          "its input is ", map, ", not a map from ", vocabulary.dtype(), " to elements");
  op.set_output(0, {inner_of(map), {1, vocabulary.size()}});
}

Kernel compile_dict_vectorizer(Node node) {
  return Kernel::of([vocabulary = Index(vocabulary_of(node))](const Call& call) {
    const auto [keys, values] = Map(call.input(0));
    const Tensor y = call.output();
    const size_t bytes = size_of(y.dtype());
    std::fill_n(y.data(), y.byte_size(), std::byte{});
    for (int64_t i = 0; i < keys.count(); ++i)
      if (const int64_t place = vocabulary.find(keys, i); place != Index::absent)
        std::copy_n(values.data() + i * bytes, bytes, y.data() + place * bytes);
  });
}

bool is_sparse(const auto& node) { return choice_of<bool>(node, "map_form", {"DENSE", "SPARSE"}); }

void infer_cast_map(const Inference& op) {
  const DType map = op.input(0).dtype();
  require(map == map_of(DType::i64, DType::f32) || map == map_of(DType::i64, DType::string),
          "its input is ", map, ", not a map from int64 to float32 or string");
  constexpr std::array types{DType::f32, DType::string, DType::i64};
  const auto to = choice_of<size_t>(op, "cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"});
  op.set_output(0, {types.at(to), {1, is_sparse(op) ? op.integer("max_map") : Dim::unknown()}});
}

template <class Number>
Number parsed(std::string_view text) {
  Number number{};
  require(std::from_chars(text.begin(), text.end(), number).ec == std::errc(), '"', text,
          "\" is not a number");
  return number;
}

// y[place] = values[i]
void cast_element(const Call& call, Tensor values, int64_t i, Tensor y, int64_t place) {
  std::byte* to = y.data() + place * size_of(y.dtype());
  if (values.dtype() == y.dtype()) {
    std::copy_n(values.data() + i * size_of(y.dtype()), size_of(y.dtype()), to);
  } else if (y.dtype() == DType::string) {
    const std::string text = std::to_string(values.data<float>()[i]);
    auto* kept = static_cast<char*>(call.allocate_for_run(text.size()));
    y.data<GraftString>()[place] = {kept, text.copy(kept, text.size())};
  } else if (values.dtype() != DType::string) {
    Converter(DType::f32, y.dtype())(values.data<float>() + i, 1, to, 1);
  } else if (y.dtype() == DType::f32) {
    y.data<float>()[place] = parsed<float>(text_at(values, i));
  } else {
    y.data<int64_t>()[place] = parsed<int64_t>(text_at(values, i));
  }
}

// A dense map's values go in the order of their keys, and a sparse one's to the places they name.
Kernel compile_cast_map(Node node) {
  return Kernel::of([sparse = is_sparse(node), limit = node.integer("max_map")](const Call& call) {
    const Map map(call.input(0));
    const std::span<const int64_t> keys = map.keys.span<const int64_t>();
    const Tensor y = call.allocate_output(0, {1, sparse ? limit : std::ssize(keys)});
    std::fill_n(y.data(), y.byte_size(), std::byte{});
    if (y.dtype() == DType::string)
      std::ranges::fill(y.span<GraftString>(), GraftString{"0.f", 3});  // As in ONNX Runtime.

    std::vector<int64_t> order(keys.size());
    std::ranges::iota(order, 0);
    std::ranges::sort(order, {}, [&](int64_t i) { return keys[i]; });
    for (int64_t rank = 0; rank < std::ssize(order); ++rank) {
      const int64_t place = sparse ? keys[order[rank]] : rank;
      require(place >= 0, "a sparse map has the key ", place);
      if (place < y.count()) cast_element(call, map.values, order[rank], y, place);
    }
  });
}

}  // namespace

void add_category_ops(Operators& ops) {
  const Attribute default_int64{"default_int64", -1};
  const Attribute default_string{"default_string", "_Unused"};
  ops.push_back({{.name = "LabelEncoder",
                  .inputs = {1, 4},
                  .attributes = {"classes_strings",
                                 "keys_floats",
                                 "keys_int64s",
                                 "keys_strings",
                                 "values_floats",
                                 "values_int64s",
                                 "values_strings",
                                 default_int64,
                                 default_string,
                                 {"default_float", -0.0F},
                                 tensor_attributes},
                  .infer = infer_encoder},
                 compile_encoder});
  ops.push_back({{.name = "CategoryMapper",
                  .attributes = {"cats_int64s", "cats_strings", default_int64, default_string},
                  .infer = infer_encoder},
                 compile_encoder});
  ops.push_back({{.name = "OneHotEncoder",
                  .attributes = {"cats_int64s", "cats_strings", {"zeros", 1}},
                  .traits = grows,
                  .infer = infer_one_hot},
                 compile_one_hot});
  ops.push_back({{.name = "ZipMap",
                  .attributes = {{"classlabels_int64s"}, {"classlabels_strings"}},
                  .infer = infer_zip_map},
                 compile_zip_map});
  ops.push_back({{.name = "DictVectorizer",
                  .attributes = {{"int64_vocabulary"}, {"string_vocabulary"}},
                  .infer = infer_dict_vectorizer},
                 compile_dict_vectorizer});
  ops.push_back({{.name = "CastMap",
                  .attributes = {{"cast_to", "TO_FLOAT"}, {"map_form", "DENSE"}, {"max_map", 1}},
                  .traits = grows | GRAFT_TRAIT_COMPUTED,
                  .infer = infer_cast_map},
                 compile_cast_map});
}

}  // namespace graft::ml
