#pragma once

#include <graft/pass.h>

namespace graft::partition {

// Labels the outputs of the nodes that are to run on a device, and the values that stay there as
// they enter or leave a subgraph.
void choose_devices(const PassRun& run);

void insert_transfers(const PassRun& run);

// A Fused node is one kernel; any other with subgraphs only hands values to and from them.
inline bool runs_subgraphs(Node node) { return !node.subgraphs().empty() && !node.is("Fused"); }

// Where a use needs its value: a device, or "" for the host. None if it may lie anywhere.
std::optional<std::string> wanted_device(Graph graph, Use use);

}  // namespace graft::partition
