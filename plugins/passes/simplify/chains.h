// Rules that make one node of two.
#pragma once

#include <graft/pass.h>

namespace graft {

// False unless the value is another's elements, in their order, in a new shape.
Value before_reshaping(Value value);

// These may drop an operand.
std::vector<Rule> chain_rules();

// MatMul(a: [m,k], b: [k,n]) + c  =>  Gemm(a, b, c)
bool fuse_gemm(Rewriter& rewriter, Node add);

}  // namespace graft
