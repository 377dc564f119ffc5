#include "ir/ir.h"

#include "ir/edit.h"

using graft::cat;

bool GraftValue::is_back_edge() const {
  return producer && producer->has_trait(GRAFT_TRAIT_BACK_EDGE);
}

bool GraftNode::is_used() const {
  return control_user_count > 0 ||
         std::ranges::any_of(outputs, [](auto* output) { return !output->uses.empty(); });
}

const GraftAttribute* GraftNode::find_attribute(std::string_view attribute) const {
  if (const GraftAttribute* written = attributes.find(attribute)) return written;
  if (!definition) return nullptr;
  for (const auto& declared : std::span(definition->attributes.items, definition->attributes.count))
    if (declared.name == attribute) return &declared;
  return nullptr;
}

const GraftShape* GraftNode::differing_shape(size_t input) const {
  const auto found = expected_shapes.find(input);
  const GraftValue* value = inputs.values[input];
  if (found == expected_shapes.end() || !value || !value->type.has_rank()) return nullptr;
  const GraftShape& shape = found->second.shape;
  return differ(value->type.shape(), graft::detail::from_abi(shape)) ? &shape : nullptr;
}

void GraftNode::fail_on_edge(size_t input, const GraftValue& given) const {
  const auto& [shape, pass] = expected_shapes.at(input);
  graft::fail("input ", input, " of ", describe(), " expects ",
              inputs.values[input]->type.with_shape(graft::detail::from_abi(shape)), ", as ",
              pass.empty() ? "the model" : cat("pass \"", pass, '"'), " declared, but ",
              given.producer ? given.producer->describe() : cat('"', given.name, '"'), " gives ",
              given.type);
}

std::string GraftNode::describe() const {
  if (!origins.empty()) return cat("node \"", origins.front(), "\" (", op, ")");
  return cat("a ", op, " node");
}

// Depth first from the present order, which keeps a new node next to its first user.
const std::vector<GraftNode*>& GraftGraph::sorted() {
  if (is_sorted) return nodes;
  std::vector<GraftNode*> order;
  order.reserve(nodes.size());
  const size_t placed = sort_mark += 2;
  const size_t open = placed - 1;
  std::vector<std::pair<GraftNode*, size_t>> path;
  const auto visit = [&](GraftNode* node) {
    if (!node || node->is_erased) return;
    if (node->sort_mark < open) {
      node->sort_mark = open;
      path.emplace_back(node, 0);
    } else if (node->sort_mark == open) {
      std::string others;
      for (auto step = path.rbegin(); step->first != node; ++step)
        others += cat(others.empty() ? " through " : ", ", step->first->describe());
      graft::fail(node->describe(), " depends on itself", others);
    }
  };
  for (GraftNode* start : nodes) {
    visit(start);
    while (!path.empty()) {
      GraftNode* node = path.back().first;
      const size_t edge = path.back().second++;
      const auto& inputs = node->inputs.values;
      if (edge < inputs.size()) {
        if (inputs[edge] && !inputs[edge]->is_back_edge()) visit(inputs[edge]->producer);
      } else if (edge - inputs.size() < node->control_inputs.size()) {
        visit(node->control_inputs[edge - inputs.size()]);
      } else {
        node->sort_mark = placed;
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  nodes = std::move(order);
  is_sorted = true;
  return nodes;
}

namespace graft::ir {

Model::Model(std::vector<Part<GraftOps>> op_libraries, std::vector<Part<GraftLayout>> layout_parts)
    : libraries(std::move(op_libraries)), layouts(std::move(layout_parts)) {
  // A later library's definition takes the place of an earlier one's.
  for (const auto& library : libraries)
    for (const GraftOp* op : std::span(library->ops, library->op_count)) ops[op->name] = op;
  root = add_graph(*this);
}

const GraftLayout* Model::find_layout(std::string_view name) const {
  for (const auto& layout : layouts)
    if (layout->part.name == name) return layout.get();
  return nullptr;
}

std::vector<Graph*> Model::graphs() const {
  std::vector<Graph*> all{root};
  for (size_t i = 0; i < all.size(); ++i)
    for (const Node* node : all[i]->sorted()) all.append_range(node->subgraphs);
  return all;
}

void Model::collect_garbage() {
  const std::vector<Graph*> reachable = graphs();
  const std::unordered_set<const Graph*> live(reachable.begin(), reachable.end());
  std::unordered_set<const Value*> fallbacks;
  for (const Value* argument : root->arguments) fallbacks.insert(argument->fallback);
  owned_values.erase_if([&](const Value* value) {
    if (!live.contains(value->graph)) return true;
    return value->producer
               ? value->producer->is_erased
               : value->is_constant() && value->uses.empty() && !fallbacks.contains(value);
  });
  owned_nodes.erase_if(
      [&](const Node* node) { return node->is_erased || !live.contains(node->graph); });
  owned_graphs.erase_if([&](const Graph* graph) { return !live.contains(graph); });
}

std::string_view Model::map_file(const std::filesystem::path& path) {
  const size_t known = files.stamps().size();
  const std::string_view bytes = files.map(path);
  if (files.stamps().size() > known) allowance.add_file(bytes.size());
  return bytes;
}

void Model::close_files() {
  for (const auto& value : owned_values)
    if (is_borrowed(value->contents)) value->contents = owned(value->contents);
  files = {};
}

void Model::verify_edges_agree() const {
  for (Graph* graph : graphs())
    for (const Node* node : graph->sorted())
      for (const auto& [input, expected] : node->expected_shapes)
        if (node->differing_shape(input)) node->fail_on_edge(input, *node->inputs.values[input]);
}

void Model::verify() const {
  for (Graph* graph : graphs()) {
    const auto verify_operands = [&](const GraftOperands& operands, const Node* user) {
      for (size_t i = 0; i < operands.values.size(); ++i) {
        const Value* value = operands.values[i];
        if (!value) continue;
        const GraftUse use = value->uses.at(operands.use_indices[i]);
        const bool exists = !value->producer || !value->producer->is_erased;
        if (value->graph != graph || !exists || use.node != user || use.index != i)
          fail(user ? user->describe() : "a result", " reads a value that is not in its graph");
      }
    };
    verify_operands(graph->results, nullptr);
    for (const Node* node : graph->sorted()) {
      verify_operands(node->inputs, node);
      for (const Node* control : node->control_inputs)
        if (control->graph != graph || control->is_erased)
          fail(node->describe(), " waits for a node that is not in its graph");
    }
  }
}

}  // namespace graft::ir
