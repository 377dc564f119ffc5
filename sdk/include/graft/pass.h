// Passes: parts that rewrite the graph.
#pragma once

#include <graft/builder.h>
#include <graft/format.h>
#include <graft/layout.h>

namespace graft {

// The edits of one rewrite. The host checks them, erases the nodes that they leave unused, and
// commits; it discards a rewrite that would lose a control dependency.
class Rewriter : public Builder {
 public:
  using Builder::Builder;

  // Nodes added by this rewrite keep reading `value`, so they can come between it and its users.
  static void replace(Value value, Value replacement) {
    detail::check(detail::host->replace_uses(value.raw(), replacement.raw()));
  }
  static void replace(Node node, Value replacement) { replace(node.output(), replacement); }
  static void replace(Node node, const std::vector<Value>& replacements) {
    for (const Value output : node.outputs()) replace(output, replacements.at(output.index()));
  }
  void set_use(Use use, Value value) const {
    detail::check(detail::host->set_use(graph().raw(), {use.node.raw(), use.index}, value.raw()));
  }
  static void erase(Node unused) { detail::check(detail::host->erase_node(unused.raw())); }
};

// A rule returns whether it fired; if not, what it added is discarded.
struct Rule {
  std::string op;  // Empty for every op.
  std::function<bool(Rewriter&, Node)> apply;
  std::string name = op;  // In `graft inspect`.
};

// One run of a pass over a model.
class PassRun {
 public:
  PassRun(GraftPassRun* raw, Graph graph, Attributes options)
      : raw_(raw), graph_(graph), options_(std::move(options)) {}

  Graph graph() const { return graph_; }
  const Attributes& options() const { return options_; }

  // Applies the rules to every node that can run, in subgraphs too, until none fires.
  void apply(const std::vector<Rule>& rules) const {
    std::vector<GraftRule> raw;
    raw.reserve(rules.size());
    for (const Rule& rule : rules) raw.push_back(bind(rule));
    detail::check(detail::host->apply_rules(raw_, raw.data(), raw.size()));
  }

  // One rewrite, whose new nodes go into `graph`. Returns whether it was committed.
  bool rewrite(const std::string& name, Graph graph,
               const std::function<bool(Rewriter&)>& edit) const {
    const auto apply = [&](Rewriter&, Node) {
      Rewriter rewriter(graph);
      return edit(rewriter);
    };
    const Rule rule{"", apply, name};
    const GraftRule raw = bind(rule);
    bool committed = false;
    detail::check(detail::host->rewrite(raw_, &raw, nullptr, &committed));
    return committed;
  }

  // Applies every shape rule again. If a type changes, so has the graph.
  void infer_types() const { detail::check(detail::host->infer_types(raw_)); }

  // Tells `graft inspect` something that the user should know.
  void report(const std::string& note) const { detail::host->report(raw_, note.c_str()); }

  // Within a rewrite: the node's outputs as constants, computed by the named executor.
  std::vector<Value> evaluate(Node node, const std::string& executor) const {
    std::vector<GraftValue*> outputs(node.output_count());
    detail::check(detail::host->evaluate(raw_, node.raw(), executor.c_str(), outputs.data()));
    return detail::wrap<Value>(outputs.data(), outputs.size());
  }

  // The executor that will run the node; empty if none claims it.
  std::string executor_of(Node node) const {
    const char* name = nullptr;
    detail::check(detail::host->executor_of(raw_, node.raw(), &name));
    return name;
  }

  // The device that would run the node if its outputs were put there; empty if there is none.
  std::string device_for(Node node) const {
    const char* name = nullptr;
    detail::check(detail::host->device_for(raw_, node.raw(), &name));
    return name;
  }

  // Whether the executor of the group's first node would run `next` with it, as one kernel.
  bool executor_extends(const std::vector<Node>& group, Node next) const {
    const auto raw = detail::unwrap(group);
    bool answer = false;
    detail::check(
        detail::host->executor_extends(raw_, raw.data(), raw.size(), next.raw(), &answer));
    return answer;
  }

  // What the node's executor wants, given how its inputs lie now.
  NodeLayouts executor_layouts(Node node) const {
    std::vector<GraftPlacement> inputs(node.input_count(), {"", ""});
    std::vector<GraftPlacement> outputs(node.output_count(), {"", ""});
    detail::check(detail::host->executor_layouts(raw_, node.raw(), inputs.data(), outputs.data()));
    NodeLayouts layouts;
    for (const auto& raw : inputs) layouts.inputs.push_back({raw.format, raw.layout});
    for (const auto& raw : outputs) layouts.outputs.push_back({raw.format, raw.layout});
    return layouts;
  }

 private:
  static GraftRule bind(const Rule& rule) {
    const auto apply = [](void* self, GraftNode* raw, bool* fired) {
      return detail::guard([&] {
        const Node node(raw);
        Rewriter rewriter(node ? node.graph() : Graph());
        *fired = static_cast<const Rule*>(self)->apply(rewriter, node);
      });
    };
    return {rule.name.c_str(), rule.op.c_str(), const_cast<Rule*>(&rule), apply};
  }

  GraftPassRun* raw_;
  Graph graph_;
  Attributes options_;
};

struct Pass {
  std::string name;
  std::string summary;
  std::function<void(const PassRun&)> run;
  Attributes options;  // With their defaults.
  // Properties of the graph, from which the pipeline's order is checked.
  std::vector<const char*> needs;
  std::vector<const char*> establishes;
  std::vector<const char*> destroys;
};

// A pass that only applies rules.
inline Pass rule_pass(std::string name, std::string summary, std::vector<Rule> rules) {
  return {std::move(name), std::move(summary),
          [rules = std::move(rules)](const PassRun& run) { run.apply(rules); }};
}

template <>
struct detail::Binding<Pass> {
  explicit Binding(Pass pass) : definition(std::move(pass)) {}

  static GraftStatus run(void* self, GraftPassRun* run, GraftGraph* graph,
                         GraftAttributes options) {
    return guard(
        [&] { definition_of<Pass>(self).run(PassRun(run, Graph(graph), Attributes(options))); });
  }

  Pass definition;
  GraftPass table{part_head(this, GRAFT_PART_PASS, definition.options.raw()),
                  to_abi(definition.needs), to_abi(definition.establishes),
                  to_abi(definition.destroys), run};
};

}  // namespace graft
