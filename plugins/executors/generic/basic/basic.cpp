#include "kernels.h"

void graft::generic::add_basic_kernels(KernelTable&) {}
