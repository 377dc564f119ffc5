// The format rule that many ops share.
#pragma once

#include <graft/format.h>

namespace graft {

// Output 0 shares its format with every input of its own rank.
void share_format_with_inputs(Node node, const FormatRule& rule);

// Output 0 shares its format with input 0.
void share_format_with_first_input(Node node, const FormatRule& rule);

}  // namespace graft
