#include "families.h"
#include "special/special.h"

GRAFT_PLUGIN(registry) {
  graft::OpLibrary library{"standard-ops", "ONNX's ops, and those that the passes need"};
  graft::ops::add_basic_ops(library.ops);
  graft::ops::add_network_ops(library.ops);
  graft::ops::add_text_ops(library.ops);
  graft::ops::add_signal_ops(library.ops);
  graft::ops::add_packing_ops(library.ops);
  graft::ops::add_sampling_ops(library.ops);
  graft::ops::add_control_ops(library.ops);
  graft::ops::add_function_ops(library.ops);
  graft::ops::add_microsoft_ops(library.ops);
  registry.add(std::move(library));
}
