#pragma once

#include <graft/op.h>

namespace graft::ops {

void add_basic_ops(std::vector<Op>& ops);
void add_network_ops(std::vector<Op>& ops);
void add_control_ops(std::vector<Op>& ops);
void add_function_ops(std::vector<Op>& ops);
// After the others, since some of these extend them.
void add_microsoft_ops(std::vector<Op>& ops);

}  // namespace graft::ops
