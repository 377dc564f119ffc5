#include "kernels.h"

void graft::generic::add_network_kernels(KernelTable&) {}
