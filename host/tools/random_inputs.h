// Made-up inputs for a model.
#pragma once

#include <graft/session.h>

namespace graft::tools {

using InputShapes = std::map<std::string, Sizes>;

// A shape for each of the session's inputs. A name in a `given` shape has that size everywhere.
// Other names take `free_sizes` in turn, and a dimension with no name takes the first of them.
std::vector<Sizes> choose_shapes(const Session& session, const InputShapes& given, Ints free_sizes);

// Floats in [-1, 1], and integers and strings from 0 to 9, the same on every machine. A sequence,
// an optional or a map is empty.
Array random_array(DType dtype, const Sizes& shape, uint64_t seed);

// The form in which Session::run takes them.
std::vector<Tensor> views_of(const std::vector<Array>& arrays);

}  // namespace graft::tools
