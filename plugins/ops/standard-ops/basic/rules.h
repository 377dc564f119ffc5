// What the basic ops' shape rules share. Checks let an undefined element type pass.
#pragma once

#include <graft/op.h>

namespace graft::ops {

void add_elementwise_ops(std::vector<Op>& ops);
void add_cast_ops(std::vector<Op>& ops);
void add_reshaping_ops(std::vector<Op>& ops);
void add_movement_ops(std::vector<Op>& ops);
void add_indexing_ops(std::vector<Op>& ops);
void add_generating_ops(std::vector<Op>& ops);
void add_reduction_ops(std::vector<Op>& ops);
void add_list_ops(std::vector<Op>& ops);

namespace basic {

using Dims = std::vector<Dim>;

inline constexpr uint32_t pure_and_grows = GRAFT_TRAIT_PURE | GRAFT_TRAIT_GROWS;

// A set of element types.
struct Accepted {
  bool (*contains)(DType);
  const char* name;
};

extern const Accepted tensors, comparables, numbers, numbers_or_bools, floats, integers,
    unsigned_integers, indices, bools;

Type input_of(const Inference& op, size_t index, const Accepted& accepted);
// An input that must have one element.
Type scalar_input(const Inference& op, size_t index, const Accepted& accepted);
// The type of two operands that must have the same.
DType common_dtype(DType a, DType b);
void require_choice(const Inference& op, const char* attribute,
                    std::initializer_list<std::string_view> choices);

// The items of a list of integers, some maybe unknown; none if even their number is.
std::optional<Dims> listed_dims(const Inference& op, size_t index);
// The same when all are numbers. An omitted list is empty.
std::optional<std::vector<int64_t>> listed_numbers(const Inference& op, size_t index);
// A list that gives an output's sizes.
std::optional<Shape> listed_shape(const Inference& op, size_t index);

Shape unknown_shape(size_t rank);
// For an output of which only the input's element type and rank are known.
Type with_unknown_dims(const Type& input);

// Whether a type has few enough elements to carry them.
bool is_short(const Type& type);
// The elements of a short tensor, some maybe unknown; none if nothing is known of them.
std::optional<Dims> short_elements(const Type& type);
// `output`, with the elements of `input` in their order.
Type with_elements_of(const Type& output, const Type& input);

}  // namespace basic
}  // namespace graft::ops
