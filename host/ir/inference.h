// Applies the ops' shape rules, at compile time and at run time.
#pragma once

#include "ir/ir.h"

namespace graft::ir {

// Gives each unknown dimension a symbol of the value's own, and keeps no pointer to contents.
void set_type(Value& value, const Type& type);

// Sets the node's output types, or its fault. Returns whether either changed.
bool infer(Node& node);
// The same for every node of the model.
bool infer_all(Model& model);

// For concrete operands. It writes nothing to the graph, so concurrent runs may call it.
void infer_at_run_time(const Node& node, std::span<const GraftType* const> inputs,
                       std::span<GraftType> outputs);

// GraftHost.infer_subgraph
void infer_subgraph(const GraftInference& inference, size_t index,
                    std::span<const GraftType> arguments, GraftType* results);

bool same_shape(const GraftShape& a, const GraftShape& b);

}  // namespace graft::ir
