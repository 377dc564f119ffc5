#include "basic/rules.h"
#include "families.h"

void graft::ops::add_basic_ops(std::vector<Op>& ops) {
  add_elementwise_ops(ops);
  add_cast_ops(ops);
  add_reshaping_ops(ops);
  add_movement_ops(ops);
  add_indexing_ops(ops);
  add_generating_ops(ops);
  add_reduction_ops(ops);
  add_list_ops(ops);
}
