// Every change to a graph. Each keeps the uses in step, and the open rewrite able to undo it.
#pragma once

#include "ir/ir.h"

namespace graft::ir {

Graph* add_graph(Model& model);
Value* add_argument(Graph& graph, const Type& type);
Value* add_constant(Graph& graph, Array contents);
Node* add_node(Graph& graph, const GraftNodeInfo& info, const Node* origin);
void add_result(Graph& graph, Value* value, const std::string& name, const Type& declared);

void set_fallback(Value* input, Value* constant);
void set_use(Graph& graph, GraftUse use, Value* value);
void replace_uses(Value* value, Value* replacement);
void set_label(Value& value, GraftLabel label, const std::string& text);
void set_control_inputs(Node& node, std::vector<Node*> controls);
void set_expected_shape(Node& node, size_t input, const GraftShape* shape);
void erase_node(Node& node);

}  // namespace graft::ir
