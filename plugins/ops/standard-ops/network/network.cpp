#include "families.h"

void graft::ops::add_network_ops(std::vector<Op>&) {}
