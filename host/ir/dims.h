// The expressions behind symbolic dimensions, interned so that equal ones have equal handles.
#pragma once

#include <graft/abi.h>

#include <string>
#include <string_view>

namespace graft::ir {

GraftDim dim_symbol(const char* name) noexcept;
GraftDim dim_apply(GraftDimOp op, GraftDim a, GraftDim b) noexcept;
void dim_range(GraftDim dim, int64_t* min, int64_t* max) noexcept;
const char* dim_text(GraftDim dim) noexcept;

// The name of a dimension that is just a symbol; otherwise empty. Those that the host makes up
// start with "?".
std::string_view symbol_name(GraftDim dim);

// In double quotes, with the text form's escapes.
std::string quoted_text(std::string_view text);

}  // namespace graft::ir
