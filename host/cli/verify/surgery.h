// Edits that take a graph apart, outside any pass.
#pragma once

#include "ir/copy.h"

namespace graft::cli {

// Whether the node is pinned, and has the form of one that only runs its body.
bool is_group(const ir::Node& node);
// Puts the body of a group in its place.
void dissolve(ir::Node& group);

using NodeSet = std::unordered_set<const ir::Node*>;

// Some nodes of one graph as a model of their own.
struct Slice {
  std::unique_ptr<ir::Model> model;
  std::vector<const ir::Value*> inputs;  // In the graph that it was cut from.
};

Slice slice(ir::Graph& graph, const NodeSet& nodes, const std::vector<const ir::Value*>& outputs);

// Their outputs, without those that only they read.
std::vector<const ir::Value*> outputs_of(ir::Graph& graph, const NodeSet& nodes);

// Moves the model's fractional weights as `nudged` does.
void nudge_weights(ir::Model& model);
// Float32 fractions move by up to 1e-5 of their size, some hundred roundings' worth.
Array nudged(const Array& array);

}  // namespace graft::cli
