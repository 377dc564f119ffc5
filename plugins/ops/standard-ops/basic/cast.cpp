// Ops that pass their input on, as it is or in another element type.
#include "basic/elements.h"
#include "common/convert.h"
#include "common/formats.h"

namespace graft::ops {
namespace {

using namespace basic;

void infer_conversion(const Inference& op, DType to) {
  require_choice(op, "round_mode", {"up", "down", "nearest"});
  require(to == DType::undefined || comparables.contains(to), "nothing can be cast to ", to);
  const Type input = input_of(op, 0, comparables);
  Type output = input.with_dtype(to);
  if (auto elements = short_elements(input)) {
    for (Dim& element : *elements) element = cast_element(element, to);
    output = output.with_elements(*elements);
  }
  op.set_output(0, output);
}

void infer_cast(const Inference& op) { infer_conversion(op, dtype_from_number(op.integer("to"))); }
void infer_cast_like(const Inference& op) { infer_conversion(op, op.input(1).dtype()); }

void infer_bit_cast(const Inference& op) {
  const Type input = input_of(op, 0, tensors);
  const DType from = input.dtype();
  const DType to = dtype_from_number(op.integer("to"));
  require(from == DType::undefined ||
              (!is_indirect(from) && !is_indirect(to) && bit_width(from) == bit_width(to)),
          "the bits of ", from, " cannot be read as ", to);
  op.set_output(0, input.with_dtype(to));
}

void infer_identity(const Inference& op) {
  const Type input = op.input(0);
  op.set_output(0, with_elements_of(input.without_contents(), input));
}

void infer_dropout(const Inference& op) {
  const Type input = input_of(op, 0, floats);
  if (op.has_input(1)) scalar_input(op, 1, floats);
  if (op.has_input(2)) scalar_input(op, 2, bools);
  op.set_output(0, input.without_contents());
  op.set_output(1, input.with_dtype(DType::boolean));
}

}  // namespace

void add_cast_ops(std::vector<Op>& ops) {
  constexpr uint32_t elementwise = GRAFT_TRAIT_PURE | GRAFT_TRAIT_ELEMENTWISE;
  ops.push_back({.name = "Cast",
                 .attributes = {{"to"}, {"saturate", 1}, {"round_mode", "up"}},
                 .traits = elementwise,
                 .infer = infer_cast,
                 .formats = share_format_with_first_input});
  // Lacks the element-wise trait, because its second input does not broadcast.
  ops.push_back({.name = "CastLike",
                 .inputs = {2},
                 .attributes = {{"saturate", 1}, {"round_mode", "up"}},
                 .infer = infer_cast_like,
                 .formats = share_format_with_first_input});
  ops.push_back({.name = "BitCast",
                 .attributes = {Attribute("to")},
                 .traits = elementwise,
                 .infer = infer_bit_cast,
                 .formats = share_format_with_first_input});
  ops.push_back(
      {.name = "Identity", .infer = infer_identity, .formats = share_format_with_first_input});
  ops.push_back({.name = "Dropout",
                 .inputs = {1, 3},
                 .outputs = {1, 2},
                 .attributes = {Attribute("seed")},
                 .infer = infer_dropout,
                 .formats = share_format_with_first_input});
}

}  // namespace graft::ops
