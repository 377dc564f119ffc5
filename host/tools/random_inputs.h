// Made-up inputs for a model.
#pragma once

#include <graft/session.h>

namespace graft::tools {

using InputShapes = std::map<std::string, Sizes>;

// A shape for each input. A name in a `given` shape has that size everywhere.
// Other names take `free_sizes` in turn, and a dimension with no name takes the first of them.
std::vector<Sizes> choose_shapes(const std::vector<ValueSignature>& inputs,
                                 const InputShapes& given, Ints free_sizes);
inline std::vector<Sizes> choose_shapes(const Session& session, const InputShapes& given,
                                        Ints free_sizes) {
  return choose_shapes(session.inputs(), given, free_sizes);
}

// Distinct choices, the cheap ones first, of which most models accept some.
std::vector<std::vector<Sizes>> shapes_to_try(const std::vector<ValueSignature>& inputs,
                                              const InputShapes& given);

// Floats in [-1, 1], and integers and strings from 0 to 9, the same on every machine. A sequence,
// an optional or a map is empty.
Array random_array(DType dtype, const Sizes& shape, uint64_t seed);

// Those `given`, and random ones for the rest. With `has_only_bits` their integers are 0 or 1,
// since one may index a table of two rows, as BERT's token types do.
std::vector<Array> make_inputs(const std::vector<ValueSignature>& inputs,
                               const std::vector<Sizes>& shapes,
                               const std::map<std::string, Array>& given, uint64_t seed,
                               bool has_only_bits);

// The form in which Session::run takes them.
std::vector<Tensor> views_of(const std::vector<Array>& arrays);

}  // namespace graft::tools
