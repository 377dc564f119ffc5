// Text from a model must not reach a terminal as it is: it could hold control sequences.
#pragma once

#include <string>
#include <string_view>

namespace graft {

// With \xNN for the bytes of each control character, except tabs and line feeds.
std::string printable(std::string_view text);

}  // namespace graft
