#include "basic/basic.h"

void graft::generic::add_basic_kernels(KernelTable& table) {
  basic::add_arithmetic_kernels(table);
  basic::add_unary_kernels(table);
  basic::add_logic_kernels(table);
  basic::add_cast_kernels(table);
  basic::add_movement_kernels(table);
  basic::add_indexing_kernels(table);
  basic::add_generating_kernels(table);
  basic::add_reduction_kernels(table);
  basic::add_axis_scan_kernels(table);
  basic::add_list_kernels(table);
}
