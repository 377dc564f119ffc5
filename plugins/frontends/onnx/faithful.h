// Reading a model so that it can be written back. What Graft's graph has no place for travels in
// the metadata, and a node that would not come back as it was travels in an onnx.Verbatim.
#pragma once

#include <graft/op.h>

#include <map>

#include "draft.h"
#include "proto.h"

namespace graft::onnx {

inline constexpr int64_t oldest_written_opset = 7;

// Keys of the metadata. Each holds an encoded message, without what the graph itself says.
inline constexpr const char* model_key = "onnx:model";
inline constexpr const char* graph_key = "onnx:graph";
// Present if the model has external data.
inline constexpr const char* external_key = "onnx:external";

// Fills in that metadata, and gives the opset to write.
int64_t remember_model(Graph graph, const proto::Model& model, std::string_view bytes);

// Tells the host how many nodes of each op a file has.
using Census = std::map<std::string, size_t>;
void set_census(Graph graph, const Census& census);

// Verbatim(inputs..., twins..., captures...) {op, proto, inputs, has_twins, graphs, declared}
//
// `proto` is the NodeProto without its names and graphs, and `graphs` names the subgraphs. Where
// Graft understands the node, its outputs are typed like their `twins`, the values that the usual
// reading gives. Otherwise they have the rank and the element type of the TypeProtos `declared`.
inline constexpr const char* verbatim_op = "onnx.Verbatim";
inline constexpr const char* verbatim_parent_op = "onnx.VerbatimParent";  // With subgraphs.
OpLibrary verbatim_ops();

// A draft from which `downgrade` can start.

Draft draft_of(Node node);

}  // namespace graft::onnx
