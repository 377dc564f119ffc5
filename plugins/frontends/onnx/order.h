// The dependencies between the nodes of one graph.
#pragma once

#include "proto.h"

namespace graft::onnx {

// Gives a graph, as the file has it, the form that proto::Graph promises. Its subgraphs must have
// that form already. Fails on a cycle, and on a name that is defined twice.
void arrange(proto::Graph& graph);

// Makes the named values the outputs, and drops the nodes that they do not need.
void select_outputs(proto::Graph& graph, const std::vector<std::string>& names);

}  // namespace graft::onnx
