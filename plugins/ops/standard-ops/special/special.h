// Ops for text, signals, packed numbers, and images that are sampled at computed places.
#pragma once

#include "basic/rules.h"
#include "network/network.h"

namespace graft::ops {

void add_text_ops(std::vector<Op>& ops);
void add_signal_ops(std::vector<Op>& ops);
void add_packing_ops(std::vector<Op>& ops);
void add_sampling_ops(std::vector<Op>& ops);

}  // namespace graft::ops
