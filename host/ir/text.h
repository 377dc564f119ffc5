// The text form; docs/text-form.md has its grammar.
#pragma once

#include <limits>

#include "ir/ir.h"

namespace graft::ir {

struct PrintOptions {
  // Longer constants print as `...`, and then the text does not parse.
  int64_t longest_constant = std::numeric_limits<int64_t>::max();
  // Equal for graphs that differ only in names, node order, inferred types and float rounding.
  bool canonical = false;
  // Unnamed values are named after their nodes instead of counted, and `...` has a checksum.
  bool comparable = false;
};

std::string print_text(const Model& model, const PrintOptions& options = {});
// With its constants and, if it is pinned, its body. Names are those of a comparable text.
std::string print_node(const Node& node);
// With its placement: `f32[n,3,h,w]{NCHW}`.
std::string print_type(const Value& value);
void parse_text(Graph& graph, std::string_view text);

// Calls `action(T())` with the type that holds one number of `dtype` in the text form. Floats
// narrower than 32 bits are written as their bits, and complex numbers as two floats.
template <class Action>
void with_text_number(DType dtype, const Action& action) {
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type.
  switch (dtype) {
    case DType::f32:
    case DType::c64: return action(float());
    case DType::f64:
    case DType::c128: return action(double());
    case DType::i8: return action(int8_t());
    case DType::i16: return action(int16_t());
    case DType::i32: return action(int32_t());
    case DType::i64: return action(int64_t());
    case DType::u32: return action(uint32_t());
    case DType::u64: return action(uint64_t());
    default: return size_of(dtype) == 2 ? action(uint16_t()) : action(uint8_t());
  }
  // NOLINTEND(bugprone-branch-clone)
}

}  // namespace graft::ir
