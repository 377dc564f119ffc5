#pragma once

#include <graft/pass.h>

namespace graft {

// From data_format and filter_format to ONNX's order of axes, with as few Transposes as will do.
std::vector<Rule> axis_order_rules();

}  // namespace graft
