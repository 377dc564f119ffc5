// Ops on strings and tokens.
#include "special/special.h"

namespace graft::ops {
namespace {

using namespace basic;

constexpr uint32_t computed = GRAFT_TRAIT_PURE | GRAFT_TRAIT_COMPUTED;

const Accepted strings{[](DType dtype) { return dtype == DType::string; }, "a string"};
const Accepted tokens{[](DType dtype) { return dtype == DType::string || indices.contains(dtype); },
                      "a string, int32 or int64"};

Type with_last_dim(const Type& type, Dim size) {
  if (!type.has_rank()) return Type(type.dtype());
  Shape shape = type.shape();
  shape.back() = size;
  return type.with_shape(shape);
}

void infer_concat(const Inference& op) {
  const Type a = input_of(op, 0, strings);
  const Type b = input_of(op, 1, strings);
  if (!a.has_rank() || !b.has_rank()) return op.set_output(0, Type(DType::string));
  op.set_output(0, {DType::string, broadcast(a.shape(), b.shape())});
}

void infer_split(const Inference& op) {
  const Type x = input_of(op, 0, strings);
  op.set_output(1, x.with_dtype(DType::i64));
  if (!x.has_rank()) return op.set_output(0, Type(DType::string));
  Shape shape = x.shape();
  shape.push_back(Dim::unknown());
  op.set_output(0, {DType::string, shape});
}

void infer_normalizer(const Inference& op) {
  require_choice(op, "case_change_action", {"NONE", "LOWER", "UPPER"});
  const Type x = input_of(op, 0, strings);
  require(!x.has_rank() || x.has_rank(1) || (x.has_rank(2) && !differ(x.dim(0), 1)),
          "the input is ", x, "; its shape must be [C] or [1,C]");
  op.set_output(0, with_last_dim(x, Dim::unknown()));
}

void infer_regex_full_match(const Inference& op) {
  op.text("pattern");
  op.set_output(0, input_of(op, 0, strings).with_dtype(DType::boolean));
}

void infer_tf_idf(const Inference& op) {
  require_choice(op, "mode", {"TF", "IDF", "TFIDF"});
  const Ints places = op.ints("ngram_indexes");
  require(!places.empty(), "attribute \"ngram_indexes\" is missing");
  const auto [least, most] = std::minmax_element(places.begin(), places.end());
  require(*least >= 0, "attribute \"ngram_indexes\" has a negative entry");

  Type x = input_of(op, 0, tokens);
  require(!x.has_rank() || x.rank() <= 2, "the input is ", x, "; its shape must be [C] or [N,C]");
  if (x.has_rank(0)) x = x.with_shape({1});
  op.set_output(0, with_last_dim(x, Dim(*most) + 1).with_dtype(DType::f32));
}

}  // namespace

void add_text_ops(std::vector<Op>& ops) {
  ops.push_back({.name = "StringConcat", .inputs = {2}, .infer = infer_concat});
  ops.push_back({.name = "StringSplit",
                 .outputs = {1, 2},
                 .attributes = {{"delimiter", ""}, {"maxsplit"}},
                 .traits = computed,
                 .infer = infer_split});
  ops.push_back({.name = "StringNormalizer",
                 .attributes = {{"case_change_action", "NONE"},
                                {"is_case_sensitive", 0},
                                {"locale"},
                                {"stopwords"}},
                 .traits = computed,
                 .infer = infer_normalizer});
  ops.push_back({.name = "RegexFullMatch",
                 .attributes = {Attribute("pattern")},
                 .infer = infer_regex_full_match});
  ops.push_back(
      {.name = "TfIdfVectorizer",
       .attributes = {"max_gram_length", "max_skip_count", "min_gram_length", "mode",
                      "ngram_counts", "ngram_indexes", "pool_int64s", "pool_strings", "weights"},
       .traits = pure_and_grows,
       .infer = infer_tf_idf});
}

}  // namespace graft::ops
