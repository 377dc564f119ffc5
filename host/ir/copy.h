// Copies of a model. They share its constants, so they cost time only by the node.
#pragma once

#include "ir/ir.h"

namespace graft::ir {

// Replaces the graph and the metadata of `target`. Its nodes get the target's op definitions.
void copy_into(Model& target, const Model& source);

// A graph of `target` that no node has adopted yet.
Graph* copy_graph(Model& target, Graph& source);

// The graph at one moment. It keeps the model's op libraries and layouts loaded.
using Snapshot = std::shared_ptr<const Model>;

std::unique_ptr<Model> copy_of(const Model& source);

// Those of subgraphs too, in an order that a model and its copies share.
std::vector<Node*> all_nodes(const Model& model);

}  // namespace graft::ir
