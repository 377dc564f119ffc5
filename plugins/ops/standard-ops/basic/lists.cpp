// ONNX's sequences and optionals, and TensorFlow's TensorList and TensorArray. All are lists: the
// shape of one is [length], and its type says nothing of its items' shapes.
#include "basic/rules.h"

namespace graft::ops {
namespace {

using namespace basic;

constexpr uint32_t computed = GRAFT_TRAIT_PURE | GRAFT_TRAIT_COMPUTED;

const Accepted lists{[](DType dtype) { return outer_of(dtype) == DType::sequence; }, "a list"};

Type list_of(DType item, Dim length) {
  return {item == DType::undefined ? item : nest(DType::sequence, item), {length}};
}

// The rest is about the list in input 0.
DType item_dtype(const Inference& op) { return inner_of(input_of(op, 0, lists).dtype()); }
Dim length_of(const Inference& op) { return input_of(op, 0, lists).count(); }

// The list, once it has taken items from an input.
void set_extended_list(const Inference& op, size_t items, Dim length) {
  const DType dtype = common_dtype(item_dtype(op), input_of(op, items, tensors).dtype());
  op.set_output(0, list_of(dtype, length));
}

// What an optional element_shape promises. A scalar, or a size of -1, promises nothing.
std::optional<Shape> element_shape(const Inference& op, size_t input) {
  if (!op.has_input(input) || input_of(op, input, indices).has_rank(0)) return std::nullopt;
  const auto items = listed_dims(op, input);
  if (!items) return std::nullopt;
  Shape shape;
  for (const Dim size : *items) shape.push_back(size.range().first < 0 ? Dim::unknown() : size);
  return shape;
}

void set_stacked_items(const Inference& op, Dim count, std::optional<Shape> shape) {
  if (shape) shape->insert(0, count);
  op.set_output(0, shape ? Type(item_dtype(op), *shape) : Type(item_dtype(op)));
}

void infer_reserve(const Inference& op) {
  const auto size = scalar_input(op, 0, indices).elements();
  const Dim length = size ? size->at(0) : Dim::unknown();
  require(length.range().second >= 0, "a list cannot have length ", length);
  element_shape(op, 1);
  op.set_output(0, list_of(dtype_from_number(op.integer("dtype")), length));
}

void infer_from_tensor(const Inference& op) {
  const Type x = input_of(op, 0, tensors);
  op.set_output(0, list_of(x.dtype(), x.dim(0)));
}

// To grow the list, a kernel must name the index among its value inputs.
void infer_set(const Inference& op) {
  const auto index = scalar_input(op, 1, indices).elements();
  Dim length = length_of(op);
  if (op.flag("grows")) length = index ? max(length, index->at(0) + 1) : Dim::unknown();
  // No kernel runs for an empty output, so none could refuse the index.
  require(!op.at_run_time() || !length.is(0), "the index is outside a list of 0 items");
  set_extended_list(op, 2, length);
}

void infer_scatter(const Inference& op) {
  const Dim count = input_of(op, 1, indices).count();
  require(!differ(count, op.input(2).dim(0)), "there are ", count, " indices for ",
          op.input(2).dim(0), " items");
  set_extended_list(op, 2, Dim::unknown());
}

void infer_push(const Inference& op) { set_extended_list(op, 1, length_of(op) + 1); }

void infer_get(const Inference& op) {
  scalar_input(op, 1, indices);
  const auto shape = element_shape(op, 2);
  op.set_output(0, shape ? Type(item_dtype(op), *shape) : Type(item_dtype(op)));
}

void infer_stack(const Inference& op) {
  set_stacked_items(op, length_of(op), element_shape(op, 1));
}

void infer_gather(const Inference& op) {
  set_stacked_items(op, input_of(op, 1, indices).count(), element_shape(op, 2));
}

// The items end to end along their first axis, and the length of each.
void infer_concat(const Inference& op) {
  auto shape = element_shape(op, 1);
  if (shape) (*shape)[0] = Dim::unknown();
  op.set_output(0, shape ? Type(item_dtype(op), *shape) : Type(item_dtype(op)));
  op.set_output(1, {DType::i64, {length_of(op)}});
}

template <DType dtype>
void infer_length(const Inference& op) {
  op.set_output(0, Type(dtype, {}).with_elements(std::array{length_of(op)}));
}

void infer_empty(const Inference& op) {
  op.set_output(0, list_of(dtype_from_number(op.integer("dtype")), 0));
}

void infer_construct(const Inference& op) {
  DType dtype = DType::undefined;
  for (size_t i = 0; i < op.input_count(); ++i)
    dtype = common_dtype(dtype, input_of(op, i, tensors).dtype());
  op.set_output(0, list_of(dtype, static_cast<int64_t>(op.input_count())));
}

void infer_insert(const Inference& op) {
  if (op.has_input(2)) scalar_input(op, 2, indices);
  infer_push(op);
}

void infer_erase(const Inference& op) {
  const auto position = op.has_input(1) ? scalar_input(op, 1, indices).integers() : std::nullopt;
  require(!length_of(op).is(0), "the sequence is empty");
  // No kernel runs for an empty output, so none could refuse the position.
  if (position && length_of(op).is(1))
    require(position->at(0) == 0 || position->at(0) == -1, "position ", position->at(0),
            " is outside a sequence of 1 item");
  op.set_output(0, list_of(item_dtype(op), length_of(op) - 1));
}

// Input 1 lists the sizes of the parts, or is the size of all but the last.
Dim count_parts(const Inference& op, Dim total) {
  if (!op.has_input(1)) return total;
  const Type split = input_of(op, 1, indices);
  const auto sizes = listed_dims(op, 1);
  if (!sizes || !split.has_rank()) return Dim::unknown();
  if (split.has_rank(0)) {
    const Dim size = sizes->front();
    require(size.range().second > 0, "a part cannot have size ", size);
    return size.is_static() ? ceil_div(total, size) : Dim::unknown();
  }
  Dim sum = 0;
  for (const Dim size : *sizes) {
    require(size.range().second >= 0, "a part cannot have size ", size);
    sum = sum + size;
  }
  require(!differ(sum, total), "the parts add up to ", sum, "; the axis has size ", total);
  return split.count();
}

void infer_split(const Inference& op) {
  const Type x = input_of(op, 0, tensors);
  op.set_output(0, list_of(x.dtype(), count_parts(op, x.dim(op.integer("axis")))));
}

void infer_concat_from_sequence(const Inference& op) {
  op.integer("axis");
  op.set_output(0, Type(item_dtype(op)));
}

void infer_optional(const Inference& op) {
  const DType item = op.has_input(0) ? op.input(0).dtype() : DType(op.integer("type"));
  if (item == DType::undefined) return op.set_output(0, Type());
  const DType element = outer_of(item) == DType::sequence ? inner_of(item) : item;
  require(element > DType::undefined && element <= DType::i2,
          "an optional holds a tensor or a sequence of tensors");
  op.set_output(0, {nest(DType::optional, item), {op.has_input(0) ? 1 : 0}});
}

// Any other value counts as an optional that holds it.
void infer_get_element(const Inference& op) {
  const Type value = op.input(0);
  const bool is_optional = outer_of(value.dtype()) == DType::optional;
  op.set_output(0, is_optional ? Type(inner_of(value.dtype())) : value.without_contents());
}

void add_sequence_ops(std::vector<Op>& ops) {
  ops.push_back(
      {.name = "SequenceEmpty", .inputs = {0}, .attributes = {{"dtype", 1}}, .infer = infer_empty});
  ops.push_back({.name = "SequenceConstruct", .inputs = {1, Arity::any}, .infer = infer_construct});
  ops.push_back({.name = "SequenceInsert", .inputs = {2, 3}, .infer = infer_insert});
  ops.push_back(
      {.name = "SequenceErase", .inputs = {1, 2}, .value_inputs = {1}, .infer = infer_erase});
  ops.push_back({.name = "SequenceAt", .inputs = {2}, .traits = computed, .infer = infer_get});
  ops.push_back({.name = "SequenceLength", .infer = infer_length<DType::i64>});
  ops.push_back({.name = "SplitToSequence",
                 .inputs = {1, 2},
                 .attributes = {{"axis", 0}, {"keepdims", 1}},
                 .value_inputs = {1},
                 .infer = infer_split});
  ops.push_back({.name = "ConcatFromSequence",
                 .attributes = {{"axis"}, {"new_axis", 0}},
                 .traits = computed,
                 .infer = infer_concat_from_sequence});
  ops.push_back({.name = "Optional",
                 .inputs = {0, 1},
                 .attributes = {Attribute("type")},
                 .infer = infer_optional});
  ops.push_back({.name = "OptionalHasElement", .inputs = {0, 1}, .infer = [](const Inference& op) {
                   op.set_output(0, Type(DType::boolean, {}));
                 }});
  ops.push_back({.name = "OptionalGetElement", .traits = computed, .infer = infer_get_element});
}

}  // namespace

void add_list_ops(std::vector<Op>& ops) {
  ops.push_back({.name = "ListReserve",
                 .inputs = {1, 2},
                 .attributes = {Attribute("dtype")},
                 .traits = pure_and_grows,
                 .value_inputs = {0},
                 .infer = infer_reserve});
  ops.push_back({.name = "ListFromTensor", .infer = infer_from_tensor});
  ops.push_back(
      {.name = "ListSet", .inputs = {3}, .attributes = {{"grows", 0}}, .infer = infer_set});
  ops.push_back({.name = "ListScatter", .inputs = {3}, .traits = computed, .infer = infer_scatter});
  ops.push_back({.name = "ListPush", .inputs = {2}, .infer = infer_push});
  ops.push_back({.name = "ListGet", .inputs = {2, 3}, .traits = computed, .infer = infer_get});
  ops.push_back({.name = "ListStack", .inputs = {1, 2}, .traits = computed, .infer = infer_stack});
  ops.push_back(
      {.name = "ListGather", .inputs = {2, 3}, .traits = computed, .infer = infer_gather});
  ops.push_back({.name = "ListConcat",
                 .inputs = {1, 2},
                 .outputs = {2},
                 .traits = computed,
                 .infer = infer_concat});
  ops.push_back({.name = "ListLength", .infer = infer_length<DType::i32>});
  add_sequence_ops(ops);
}

}  // namespace graft::ops
