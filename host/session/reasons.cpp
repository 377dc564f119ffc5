#include "session/reasons.h"

namespace graft {
namespace {

std::string party(ir::Node& node, const Executors& executors) {
  const OpenExecutor* executor = executors.find(node);
  return executor ? cat(node.describe(), " on ", executor->name()) : node.describe();
}

std::string giver(const ir::Value& value, const Executors& executors) {
  if (value.producer && value.producer->has_trait(GRAFT_TRAIT_MOVES))
    return giver(*value.producer->inputs.values[0], executors);
  if (value.producer) return party(*value.producer, executors);
  if (value.is_constant()) return "a constant";
  return value.graph->parent ? cat("the caller, ", value.graph->parent->describe(), ",")
                             : cat("the input \"", value.name, '"');
}

void add_takers(const ir::Value& value, const Executors& executors,
                std::vector<std::string>& takers) {
  const ir::Graph& graph = *value.graph;
  for (const auto [user, index] : value.uses) {
    if (!user) {
      takers.push_back(graph.parent ? cat("result ", index, " for ", graph.parent->describe())
                                    : cat("the output \"", graph.result_names[index], '"'));
    } else if (user->has_trait(GRAFT_TRAIT_MOVES)) {
      add_takers(*user->outputs[0], executors, takers);
    } else {
      takers.push_back(party(*user, executors));
    }
  }
}

}  // namespace

std::string reason_for(const ir::Node& node, const Executors& executors) {
  if (!node.has_trait(GRAFT_TRAIT_MOVES) || !node.fault.empty()) return {};
  const auto state = [&](const ir::Value& value) {
    if (is_transfer(node)) return cat("on ", value.device.empty() ? "the host" : value.device);
    return value.layout.empty() ? "plain" : "as " + value.layout;
  };
  const ir::Value& from = *node.inputs.values[0];
  const ir::Value& to = *node.outputs[0];
  std::vector<std::string> takers;
  add_takers(to, executors, takers);
  if (takers.size() > 2) takers = {takers[0], cat(takers.size() - 1, " more")};
  return cat(giver(from, executors), " gives it ", state(from), "; ", join(takers, " and "),
             takers.size() == 1 ? " needs it " : " need it ", state(to));
}

}  // namespace graft
