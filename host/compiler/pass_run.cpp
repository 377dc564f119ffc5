#include "compiler/pass_run.h"

#include <ctime>
#include <ranges>

#include "ir/edit.h"
#include "ir/inference.h"
#include "messages/activity.h"
#include "runtime/executable.h"

using namespace graft;

namespace {

// Undoes the edits made in its lifetime, unless they are kept.
class Transaction {
 public:
  explicit Transaction(ir::Model& model) : model_(model) {
    require(!model.journal, "a rewrite cannot start within another");
    model.journal = &journal;
  }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() {
    model_.journal = nullptr;
    for (ir::Node* node : journal.added) node->is_new = false;
    for (; !journal.undo.empty(); journal.undo.pop_back()) journal.undo.back()();
  }

  void keep() { journal.undo.clear(); }

  ir::Journal journal;

 private:
  ir::Model& model_;
};

// Counts the thread's own time, so that a busy machine compiles the same graph as an idle one.
class FoldingTimer {
 public:
  FoldingTimer(ir::Allowance& allowance, const std::string& pass)
      : allowance_(allowance), pass_(pass) {}
  FoldingTimer(const FoldingTimer&) = delete;
  FoldingTimer& operator=(const FoldingTimer&) = delete;
  ~FoldingTimer() { allowance_.spend_on_folding(pass_, now() - start_); }

 private:
  static double now() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  }

  ir::Allowance& allowance_;
  const std::string& pass_;
  double start_ = now();
};

bool is_in_model(const ir::Node* node) {
  const ir::Graph* root = node->graph->model->root;
  while (node && !node->is_erased && node->graph != root) node = node->graph->parent;
  return node && !node->is_erased;
}

using NodeSet = std::unordered_set<const ir::Node*>;

// Up to `limit` of the nodes that `start` depends on, itself and the nearest first.
NodeSet upstream_of(const ir::Node* start, size_t limit, const auto& is_end) {
  NodeSet found;
  std::deque<const ir::Node*> pending{start};
  for (; !pending.empty() && found.size() < limit; pending.pop_front()) {
    const ir::Node* node = pending.front();
    if (!node || is_end(node) || !found.insert(node).second) continue;
    for (const ir::Value* input : node->inputs.values)
      if (input) pending.push_back(input->producer);
    pending.append_range(node->control_inputs);
  }
  return found;
}

// Whether `user` still comes after every node that it waited for by way of `old`. What lies behind
// a Merge does not count, since a rewrite can drop a Merge but never looks through one.
bool keeps_controls(const ir::Node* user, const ir::Node* old) {
  // Most rewrites are local, so a short search settles them.
  for (const size_t limit : {size_t{32}, SIZE_MAX}) {
    const NodeSet kept = upstream_of(user, limit, [](const ir::Node*) { return false; });
    const auto is_kept = [&](const ir::Node* node) { return kept.contains(node); };
    const NodeSet skipped = upstream_of(old, SIZE_MAX, [&](const ir::Node* node) {
      return is_kept(node) || node->has_trait(GRAFT_TRAIT_ACCEPTS_DEAD);
    });
    if (std::ranges::all_of(skipped, [&](const ir::Node* node) {
          return std::ranges::all_of(node->control_inputs, is_kept);
        }))
      return true;
  }
  return false;
}

bool keeps_controls(const ir::Journal& journal) {
  return journal.sets_controls || std::ranges::all_of(journal.rewired, [](const auto& change) {
           const auto& [use, old] = change;
           const ir::Value* now =
               (use.node ? use.node->inputs : old->graph->results).values[use.index];
           if (!now || !old->graph->has_had_controls) return true;
           // The other inputs of a Merge do not make up for what one of them loses.
           const bool is_whole = use.node && !use.node->has_trait(GRAFT_TRAIT_ACCEPTS_DEAD);
           return keeps_controls(is_whole ? use.node : now->producer, old->producer);
         });
}

void erase_unused(ir::Journal& journal) {
  // NOLINTNEXTLINE(modernize-loop-convert): erasing a node releases more values.
  for (size_t i = 0; i < journal.released.size(); ++i) {
    ir::Node* node = journal.released[i]->producer;
    if (!node || node->is_used()) continue;
    for (const ir::Node* control : node->control_inputs)
      if (!control->outputs.empty()) journal.released.push_back(control->outputs.front());
    ir::erase_node(*node);
  }
}

void describe(const ir::Journal& journal, Rewrite& record) {
  std::unordered_set<std::string_view> seen;
  const auto add_origins = [&](const ir::Node* node) {
    for (const std::string& origin : node->origins)
      if (seen.insert(origin).second) record.origins.push_back(origin);
  };
  std::ranges::for_each(std::views::reverse(journal.erased), add_origins);
  if (seen.empty()) std::ranges::for_each(journal.touched, add_origins);
  record.added = journal.added;
}

// The lists are moved where they can be, so that merging a long chain stays linear.
void inherit_origins(const ir::Journal& journal) {
  std::vector<std::string> origins;
  for (const auto& node : std::views::reverse(journal.erased)) {
    std::vector<std::string>& own = node->origins;
    if (origins.empty()) {
      origins.swap(own);
    } else {
      origins.append_range(own);
    }
  }
  std::vector<ir::Node*> heirs;
  // A group stands for all its members, even where it was made like one of them.
  std::copy_if(
      journal.added.begin(), journal.added.end(), std::back_inserter(heirs), [](auto* node) {
        return node->origins.empty() || (!node->executor.empty() && !node->subgraphs.empty());
      });
  for (size_t i = 1; i < heirs.size(); ++i) heirs[i]->origins = origins;
  if (!heirs.empty()) heirs[0]->origins = std::move(origins);
}

}  // namespace

bool GraftPassRun::run(const Configured<GraftPass>& pass) {
  const Activity activity(cat("pass \"", pass.part->part.name, '"'));
  detail::check(pass.part->run(pass.part->part.self, this, model_.root, pass.options.raw()));
  for (ir::Node* node : worklist_) node->is_queued = false;
  return has_changed_;
}

bool GraftPassRun::rewrite(const GraftRule& rule, GraftNode* node) {
  Transaction transaction(model_);
  bool fired = false;
  if (rule.apply(rule.self, node, &fired) != GRAFT_OK)
    fail(node ? node->describe() + ": " : "", detail::host->last_error());
  ir::Journal& journal = transaction.journal;
  if (!fired || journal.undo.empty() || !keeps_controls(journal)) return false;
  for (ir::Node* added : journal.added) journal.released.append_range(added->outputs);
  erase_unused(journal);

  const auto is_old = [](const ir::Node* erased) { return !erased->is_new; };
  // Building nodes that nothing reads changes nothing.
  if (!journal.added.empty() && std::ranges::none_of(journal.added, is_in_model) &&
      std::ranges::none_of(journal.touched, is_old))
    return false;

  transaction.keep();
  Rewrite record{*rule.name ? rule.name : report.name};
  if (observer_.after_rewrite) describe(journal, record);
  inherit_origins(journal);
  follow_up(journal);
  ++report.rewrites[record.rule];
  if (observer_.after_rewrite) observer_.after_rewrite(record);
  has_changed_ = true;
  return true;
}

void GraftPassRun::follow_up(const ir::Journal& journal) {
  for (ir::Node* node : journal.touched) {
    if (!node->is_new) stale_.insert(node);
    enqueue(node);
  }
  for (ir::Node* node : journal.added) enqueue(node);
  // With a use fewer, a pattern around the value may now match.
  for (const ir::Value* value : journal.released) {
    enqueue(value->producer);
    if (value->uses.size() == 1) enqueue(value->uses[0].node);
  }
}

void GraftPassRun::enqueue(GraftNode* node) {
  if (node && !node->is_erased && !std::exchange(node->is_queued, true)) worklist_.push_back(node);
}

void GraftPassRun::enqueue_users(const GraftNode& node) {
  for (const ir::Value* output : node.outputs) {
    for (const GraftUse use : output->uses) {
      stale_.insert(use.node);
      enqueue(use.node);
    }
  }
}

void GraftPassRun::enqueue_all(GraftGraph& graph) {
  for (ir::Node* node : graph.sorted()) {
    enqueue(node);
    for (ir::Graph* subgraph : node->subgraphs) enqueue_all(*subgraph);
  }
}

bool GraftPassRun::may_match(const GraftRule& rule) const {
  const auto op = model_.ops.find(rule.op);
  return !*rule.op || (op != model_.ops.end() && model_.ops_seen.contains(op->second));
}

void GraftPassRun::apply_rules(std::span<const GraftRule> rules) {
  if (stale_.empty() && std::ranges::none_of(rules, [&](auto& rule) { return may_match(rule); }))
    return;
  std::unordered_map<const GraftOp*, std::vector<const GraftRule*>> rules_by_op;
  const auto rules_for = [&](const GraftOp* op) -> const auto& {
    const auto [entry, is_new] = rules_by_op.try_emplace(op);
    for (size_t i = 0; is_new && i < rules.size(); ++i)
      if (!*rules[i].op || std::string_view(rules[i].op) == op->name)
        entry->second.push_back(&rules[i]);
    return entry->second;
  };

  enqueue_all(*model_.root);
  size_t budget = 1000 + 100 * worklist_.size();
  for (; !worklist_.empty(); worklist_.pop_front()) {
    ir::Node* node = worklist_.front();
    node->is_queued = false;
    if (!is_in_model(node)) continue;
    if (stale_.erase(node) > 0 && ir::infer(*node)) enqueue_users(*node);
    if (!node->fault.empty()) continue;
    for (const GraftRule* rule : rules_for(node->definition)) {
      if (!rewrite(*rule, node)) continue;
      require(--budget > 0, "its rules never settle; the last to fire was \"", rule->name, '"');
      enqueue(node);
      break;
    }
  }
}

void GraftPassRun::infer_types() { has_changed_ |= ir::infer_all(model_); }

std::vector<GraftValue*> GraftPassRun::evaluate(GraftNode& node, const std::string& executor) {
  require(node.fault.empty() && node.subgraphs.empty() && node.expected_shapes.empty(),
          "this node cannot be evaluated");
  model_.allowance.require_folding_left(report.name);
  const FoldingTimer timer(model_.allowance, report.name);
  if (!evaluators_.contains(executor)) {
    const auto part = pipeline_.loader->find<GraftExecutor>(executor);
    report.evaluators.insert(executor);
    evaluators_.emplace(executor, Executors({{part, Attributes(part->part.options)}}));
  }
  // The node's twin lives in a model of its own, because compiling takes a graph's constants.
  ir::Model scratch({}, model_.layouts);
  scratch.allowance = model_.allowance.renewed();
  scratch.ops[node.op] = node.definition;
  ir::Graph& graph = *scratch.root;
  const auto& inputs = node.inputs.values;
  const ir::Node* twin = ir::add_node(graph,
                                      {sizeof(GraftNodeInfo), node.op.c_str(), "", inputs.data(),
                                       inputs.size(), node.outputs.size(), node.attributes.raw()},
                                      &node);
  const auto place_like = [](ir::Value& value, const ir::Value& model) {
    value.format = model.format;
    value.layout = model.layout;
    return &value;
  };
  for (ir::Value* output : twin->outputs)
    ir::add_result(graph, place_like(*output, *node.outputs[output->index]), "", Type());

  std::vector<ir::Value*> constants;
  for (Array& result : Executable(graph, evaluators_.at(executor), 1).run(nullptr, {})) {
    model_.allowance.spend_on_folding(report.name, *result.view().raw());
    constants.push_back(place_like(*ir::add_constant(*node.graph, std::move(result)),
                                   *node.outputs[constants.size()]));
  }
  return constants;
}
