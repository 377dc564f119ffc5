// Nodes with subgraphs. What a subgraph uses from outside becomes an operand of its node.
#pragma once

#include "scope.h"

namespace graft::onnx {

std::vector<Value> add_if(const Scope& scope, Draft& node, const Settings& settings);
std::vector<Value> add_loop(const Scope& scope, Draft& node, const Settings& settings);
std::vector<Value> add_sequence_map(const Scope& scope, Draft& node, const Settings& settings);
std::vector<Value> add_scan(const Scope& scope, Draft& node, const Settings& settings);
// The Scan of opset 8, whose inputs and outputs all start with a batch axis.
std::vector<Value> add_batched_scan(const Scope& scope, Draft& node, const Settings& settings);
// Its subgraphs are always score_mod and prob_mod; one that the file omits changes nothing.
std::vector<Value> add_flex_attention(const Scope& scope, Draft& node, const Settings& settings);

// For any other op: its subgraphs, ordered by name, take arguments of the types that they declare.
void attach_subgraphs(const Scope& scope, Draft& node, const Settings& settings);

}  // namespace graft::onnx
