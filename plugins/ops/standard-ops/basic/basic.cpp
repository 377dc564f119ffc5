#include "families.h"

void graft::ops::add_basic_ops(std::vector<Op>&) {}
