// Ops that prepare numeric features. These lie along the last axis.
#include <cmath>

#include "lists.h"
#include "ml.h"

namespace graft::ml {
namespace {

// A list has one number for all features, or one for each.
void require_per_feature(const Type& x, const char* name, int64_t size) {
  const Dim features = x.has_rank(0) ? 1 : x.dim(-1);
  require(size == 1 || (size > 0 && !differ(features, size)), "it has ", size, ' ', name, " for ",
          features, " features");
}

template <class T>
std::vector<T> spread(const std::vector<T>& items, Tensor x) {
  return items.size() == 1 ? std::vector<T>(x.rank() ? x.dim(-1) : 1, items[0]) : items;
}

// Calls `body(T{})` for one of the types that `numbers_input` accepts.
template <class Body>
Kernel with_number_type(DType dtype, const Body& body) {
  if (dtype == DType::i32) return body(int32_t{});
  return dtype == DType::i64 ? body(int64_t{}) : with_real_type(dtype, body);
}

// Calls `transform(x, y)` on each row, read as `Real`s, and its row of float32 results.
template <class Real, class Transform>
void transform_rows(const Call& call, const Transform& transform) {
  const Rows<Real> x(call.input(0));
  auto* y = call.output().data<float>();
  for_each_item(call, x.count(), x.width(),
                [&](int64_t row, size_t) { transform(x[row], y + row * x.width()); });
}

void infer_scaler(const Inference& op) {
  const Type x = numbers_input(op);
  require_per_feature(x, "offsets", std::ssize(op.reals("offset")));
  require_per_feature(x, "scales", std::ssize(op.reals("scale")));
  op.set_output(0, x.with_dtype(DType::f32));
}

Kernel compile_scaler(Node node) {
  const std::vector offsets(node.reals("offset").begin(), node.reals("offset").end());
  const std::vector scales(node.reals("scale").begin(), node.reals("scale").end());
  return with_real_type(node.input(0).dtype(), [&]<class Real>(Real) {
    return Kernel{[offsets, scales](const Preparation& op) {
      op.run([offset = spread(offsets, op.input(0)),
              scale = spread(scales, op.input(0))](const Call& call) {
        transform_rows<Real>(call, [&](std::span<const Real> x, float* y) {
          for (size_t i = 0; i < x.size(); ++i)
            y[i] = static_cast<float>((x[i] - offset[i]) * scale[i]);
        });
      });
    }};
  });
}

enum class Norm : uint8_t { max, l1, l2 };

float norm_of(std::span<const float> x, Norm norm) {
  if (norm == Norm::max) return *std::ranges::max_element(x);
  float sum = 0;
  for (const float item : x) sum += norm == Norm::l1 ? std::abs(item) : item * item;
  return norm == Norm::l1 ? sum : std::sqrt(sum);
}

void infer_normalizer(const Inference& op) {
  op.set_output(0, numbers_input(op).with_dtype(DType::f32));
}

Kernel compile_normalizer(Node node) {
  return Kernel::of([kind = choice_of<Norm>(node, "norm", {"MAX", "L1", "L2"})](const Call& call) {
    transform_rows<float>(call, [kind](std::span<const float> x, float* y) {
      const float norm = norm_of(x, kind);
      for (const float item : x) *y++ = norm == 0 ? item : item / norm;
    });
  });
}

const char* imputed_attribute(DType dtype) {
  return is_float(dtype) ? "imputed_value_floats" : "imputed_value_int64s";
}

void infer_imputer(const Inference& op) {
  const Type x = numbers_input(op);
  const char* name = imputed_attribute(x.dtype());
  require_per_feature(x, name, List(op, {name}).size());
  op.set_output(0, x.without_contents());
}

Kernel compile_imputer(Node node) {
  return with_number_type(node.input(0).dtype(), [&]<class T>(T) {
    const List listed(node, {imputed_attribute(dtype_of<T>)});
    const T missing = is_float(dtype_of<T>) ? static_cast<T>(node.real("replaced_value_float"))
                                            : static_cast<T>(node.integer("replaced_value_int64"));
    return Kernel{[missing, all = Tensor(&listed.tensor()).to_vector<T>()](const Preparation& op) {
      op.run([missing, imputed = spread(all, op.input(0))](const Call& call) {
        const T* x = call.input(0).data<T>();
        const std::span<T> y = call.output().span<T>();
        const size_t width = imputed.size();
        const auto impute_where = [&](auto is_missing) {
          for (size_t row = 0; row < y.size(); row += width) {
            for (size_t i = 0; i < width; ++i) {
              const T item = x[row + i], substitute = imputed[i];
              y[row + i] = is_missing(item) ? substitute : item;
            }
          }
        };
        std::isnan(missing) ? impute_where([](T item) { return std::isnan(item); })
                            : impute_where([missing](T item) { return item == missing; });
      });
    }};
  });
}

void infer_binarizer(const Inference& op) {
  op.set_output(0, numbers_input(op).without_contents());
}

Kernel compile_binarizer(Node node) {
  return with_number_type(node.input(0).dtype(), [&]<class T>(T) {
    return Kernel::of([threshold = node.real("threshold")](const Call& call) {
      std::ranges::transform(call.input(0).span<const T>(), call.output().data<T>(),
                             [&](T item) { return static_cast<double>(item) > threshold; });
    });
  });
}

void infer_extractor(const Inference& op) {
  const Type x = op.input(0);
  require(!is_container(x.dtype()) && !x.has_rank(0), "it cannot take features from ", x);
  require(op.input(1).dtype() == DType::i64, "its indices are not int64");
  if (!x.has_rank()) return op.set_output(0, Type(x.dtype()));
  Shape shape = x.rank() == 1 ? Shape{1, 0} : x.shape();
  shape.back() = op.input(1).count();
  op.set_output(0, x.with_shape(shape));
}

void extract_features(const Call& call) {
  const Tensor x = call.input(0);
  const std::span<const int64_t> indices = call.input(1).span<const int64_t>();
  const int64_t width = x.dim(-1);
  for (const int64_t index : indices)
    require(index >= 0 && index < width, "index ", index, " is outside ", width, " features");
  const size_t bytes = size_of(x.dtype());
  for (size_t i = 0; i < indices.size(); ++i)
    copy_matrix(x.data() + indices[i] * bytes, call.output().data() + i * bytes, {},
                {x.count() / width, {width, std::ssize(indices)}}, bytes);
}

void infer_vectorizer(const Inference& op) {
  const Ints widths = op.ints("inputdimensions");
  require(widths.size() == op.input_count(), "it has ", op.input_count(), " inputs and ",
          widths.size(), " inputdimensions");
  const Dim rows = row_count(op.input(0));
  Dim total = 0;
  for (size_t i = 0; i < widths.size(); ++i) {
    require(!differ(row_count(numbers_input(op, i)), rows), "its inputs differ in their rows");
    require(widths[i] >= 0, "inputdimensions has ", widths[i]);
    total = total + widths[i];
  }
  op.set_output(0, {DType::f32, {rows, total}});
}

// Each input is cut or padded to its width.
Kernel compile_vectorizer(Node node) {
  const Ints listed = node.ints("inputdimensions");
  return Kernel::of([widths = std::vector(listed.begin(), listed.end())](const Call& call) {
    const Tensor y = call.output();
    std::ranges::fill(y.span<float>(), 0);
    auto* column = y.data<float>();
    for (size_t i = 0; i < widths.size(); column += widths[i++]) {
      const Rows<float> x(call.input(i));
      for (int64_t row = 0; row < x.count(); ++row)
        std::copy_n(x[row].data(), std::min(x.width(), widths[i]), column + row * y.dim(1));
    }
  });
}

}  // namespace

void add_feature_ops(Operators& ops) {
  ops.push_back({{.name = "Scaler", .attributes = {{"offset"}, {"scale"}}, .infer = infer_scaler},
                 compile_scaler});
  ops.push_back({{.name = "Normalizer", .attributes = {{"norm", "MAX"}}, .infer = infer_normalizer},
                 compile_normalizer});
  ops.push_back({{.name = "Imputer",
                  .attributes = {"imputed_value_floats",
                                 "imputed_value_int64s",
                                 {"replaced_value_float", 0.0F},
                                 {"replaced_value_int64", 0}},
                  .infer = infer_imputer},
                 compile_imputer});
  ops.push_back(
      {{.name = "Binarizer", .attributes = {{"threshold", 0.0F}}, .infer = infer_binarizer},
       compile_binarizer});
  ops.push_back({{.name = "ArrayFeatureExtractor", .inputs = {2}, .infer = infer_extractor},
                 [](Node) { return Kernel::of(&extract_features); }});
  ops.push_back({{.name = "FeatureVectorizer",
                  .inputs = {1, Arity::any},
                  .attributes = {"inputdimensions"},
                  .traits = GRAFT_TRAIT_PURE | GRAFT_TRAIT_GROWS,
                  .infer = infer_vectorizer},
                 compile_vectorizer});
}

}  // namespace graft::ml
