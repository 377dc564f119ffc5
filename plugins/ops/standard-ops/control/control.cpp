#include "families.h"

void graft::ops::add_control_ops(std::vector<Op>&) {}
