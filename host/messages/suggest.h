#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace graft {

// The end of a message about an unknown name: `; did you mean "x"?`, or else the valid names.
std::string suggest(std::string_view name, const std::vector<std::string>& valid);

}  // namespace graft
