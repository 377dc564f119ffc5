#include "common/ties.h"

#include <map>
#include <tuple>

namespace graft {
namespace {

auto key_of(Port port) { return std::tuple(port.raw.subgraph, port.raw.is_output, port.raw.index); }

}  // namespace

bool Tie::contains(Port port) const {
  return std::ranges::any_of(ports, [&](Port own) { return key_of(own) == key_of(port); });
}

bool Tie::admits(Node node, const Placement& placement) const {
  return std::ranges::all_of(
      ports, [&](Port port) { return port.on(node).type().has_rank(placement.format.size()); });
}

std::vector<Value> Tie::values(Node node, bool inside, bool is_output) const {
  std::vector<Value> found;
  for (const Port port : ports)
    if (port.is_inside() == inside && port.raw.is_output == is_output)
      found.push_back(port.on(node));
  return found;
}

std::vector<Tie> ties_of(Node node) {
  std::vector<Tie> ties;
  std::map<decltype(key_of({})), size_t> places;
  const auto place_of = [&](Port port) {
    const auto [entry, is_new] = places.try_emplace(key_of(port), ties.size());
    if (is_new) ties.push_back({{port}});
    return entry->second;
  };

  for (const auto& [from, to, axes] : format_facts(node).links) {
    if (!axes.empty() || !from.on(node) || !to.on(node)) continue;
    const size_t kept = place_of(from);
    const size_t absorbed = place_of(to);
    if (kept == absorbed) continue;
    for (const Port port : ties[absorbed].ports) {
      places[key_of(port)] = kept;
      ties[kept].ports.push_back(port);
    }
    ties[absorbed].ports.clear();
  }
  std::erase_if(ties, [](const Tie& tie) { return tie.ports.empty(); });
  return ties;
}

}  // namespace graft
