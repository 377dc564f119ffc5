// Nodes with subgraphs. What a subgraph uses from outside becomes an operand of its node.
#pragma once

#include "scope.h"

namespace graft::onnx {

std::vector<Value> add_if(const Scope& scope, Draft& node, const Settings& settings);
std::vector<Value> add_loop(const Scope& scope, Draft& node, const Settings& settings);
std::vector<Value> add_scan(const Scope& scope, Draft& node, const Settings& settings,
                            int64_t opset);

// For any other op: its subgraphs, ordered by name, take arguments of the types that they declare.
void attach_subgraphs(const Scope& scope, Draft& node, const Settings& settings);

}  // namespace graft::onnx
