// The graph as the host holds it. These are the types behind the ABI's handles; ir/edit.h changes
// them.
#pragma once

#include <graft/array.h>
#include <graft/attribute.h>
#include <graft/type.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/allowance.h"
#include "ir/slab.h"
#include "loader/loader.h"
#include "system/mapped_files.h"

namespace graft::ir {

using Graph = GraftGraph;
using Node = GraftNode;
using Value = GraftValue;
struct Model;

struct ExpectedShape {
  GraftShape shape;
  std::string pass;  // The one that declared it; empty for the model's file.
};

}  // namespace graft::ir

struct GraftValue {
  GraftGraph* graph = nullptr;
  GraftNode* producer = nullptr;
  size_t index = 0;
  bool is_argument = false;
  graft::Type type;
  graft::Array contents;  // Behind type.constant().
  std::string name, format, layout, device;
  std::vector<GraftUse> uses;
  GraftValue* fallback = nullptr;  // A constant, for an input of the model that need not be fed.
  graft::Shape own_symbols;        // By axis, for dimensions that the shape rule leaves unknown.

  bool is_constant() const { return !producer && !is_argument; }
  bool is_back_edge() const;
};

// The values that a node or a graph's results read.
struct GraftOperands {
  std::vector<GraftValue*> values;
  std::vector<size_t> use_indices;  // Where each stands among its value's uses.
};

struct GraftNode {
  GraftGraph* graph = nullptr;
  std::string op, name, executor;
  const GraftOp* definition = nullptr;  // Null for an op that no plugin defines.
  graft::Attributes attributes;
  GraftOperands inputs;
  std::vector<GraftValue*> outputs;
  std::vector<GraftGraph*> subgraphs;
  std::vector<GraftNode*> control_inputs;
  size_t control_user_count = 0;
  std::map<size_t, graft::ir::ExpectedShape> expected_shapes;  // By input.
  std::vector<std::string> origins;  // The user's nodes that this one stands for.

  std::string fault;
  bool inherits_fault = false;  // An input has no type, because of a fault upstream.
  bool is_erased = false;
  bool is_new = false;     // Added by the open rewrite.
  bool is_queued = false;  // On the running pass's worklist.
  size_t sort_mark = 0;    // Its graph's `sort_mark` once a sort has placed it; one less meanwhile.

  bool has_trait(uint32_t traits) const { return definition && (definition->traits & traits) != 0; }
  bool is_used() const;
  const GraftAttribute* find_attribute(std::string_view attribute) const;
  // Null unless the input expects a shape that its producer cannot give.
  const GraftShape* differing_shape(size_t input) const;
  // Names both ends of the edge, and who declared the shape.
  [[noreturn]] void fail_on_edge(size_t input, const GraftValue& given) const;
  // How errors name it: `node "head/Conv_3" (Conv)`.
  std::string describe() const;
};

struct GraftGraph {
  graft::ir::Model* model = nullptr;
  GraftNode* parent = nullptr;
  std::vector<GraftValue*> arguments;
  GraftOperands results;
  std::vector<std::string> result_names;
  std::vector<graft::Type> declared_results;

  std::vector<GraftNode*> nodes;  // Erased ones too, until the next sort.
  bool is_sorted = true;
  size_t sort_mark = 0;
  bool has_had_controls = false;
  size_t height = 0;  // The most levels of subgraphs that it has had below it.

  // Producers first, except along back edges; fails on any other cycle.
  const std::vector<GraftNode*>& sorted();
};

namespace graft::ir {

// What a rewrite has done so far.
struct Journal {
  std::vector<std::function<void()>> undo;
  std::vector<Node*> added;
  std::vector<Node*> erased;
  std::vector<Node*> touched;                        // Those whose inputs or users changed.
  std::vector<Value*> released;                      // Those that lost a use.
  std::vector<std::pair<GraftUse, Value*>> rewired;  // Older uses, and what each read before.
  bool sets_controls = false;  // Of an older node; then it answers for them itself.
};

struct Model {
  Model(std::vector<Part<GraftOps>> op_libraries, std::vector<Part<GraftLayout>> layout_parts);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const GraftLayout* find_layout(std::string_view name) const;
  // The root and all below it, outer ones first.
  std::vector<Graph*> graphs() const;
  // Frees what the root no longer reaches, which invalidates handles to it.
  void collect_garbage();
  // A further file of the model.
  std::string_view map_file(const std::filesystem::path& path);
  // Copies the constants that still lie in the model's files, and lets go of those.
  void close_files();
  // Fails if the edges, scopes or order are inconsistent.
  void verify() const;
  // Fails if an input expects a shape that its producer cannot give.
  void verify_edges_agree() const;

  std::vector<Part<GraftOps>> libraries;
  std::vector<Part<GraftLayout>> layouts;
  std::unordered_map<std::string_view, const GraftOp*> ops;
  std::map<std::string, std::string> metadata;
  MappedFiles files;  // Until the model has loaded.
  Allowance allowance;
  // Asked once for each input that gets a fallback. One that does not stay becomes that constant.
  std::function<bool(const Value&)> stays_an_input;

  Slab<Graph> owned_graphs;
  Slab<Node> owned_nodes;
  Slab<Value> owned_values;
  std::unordered_set<const GraftOp*> ops_seen;  // Of every node so far, erased or not.
  Graph* root = nullptr;

  size_t symbol_count = 0;
  std::string pass;            // The one that is running.
  Journal* journal = nullptr;  // Of the open rewrite.
  bool is_in_pass = false;     // Then edits need a journal.
};

}  // namespace graft::ir
