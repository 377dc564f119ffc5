#include "common/format_map.h"

#include <utility>

namespace graft::formats {
namespace {

bool fits(Value value, std::string_view format) {
  return !format.empty() && value.type().has_rank(format.size());
}

// An op that says NHWC or NCHW of a volume means NDHWC or NCDHW.
std::string meant_for(Value value, std::string format) {
  if (value.type().has_rank(5) && (format == "NHWC" || format == "NCHW"))
    format.insert(format.find('H'), "D");
  return format;
}

// Empty if the axes name one that the format lacks.
std::string permuted(const std::string& format, const std::vector<int64_t>& axes) {
  if (axes.empty()) return format;
  std::string result;
  for (const int64_t axis : axes) {
    if (static_cast<size_t>(axis) >= format.size()) return {};
    result += format[axis];
  }
  return result;
}

// None unless `axes` is a permutation.
std::optional<std::vector<int64_t>> inverse(const std::vector<int64_t>& axes) {
  std::vector<int64_t> result(axes.size(), -1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto axis = static_cast<size_t>(axes[i]);
    if (axis >= axes.size() || result[axis] >= 0) return std::nullopt;
    result[axis] = static_cast<int64_t>(i);
  }
  return result;
}

}  // namespace

FormatMap::FormatMap(Graph model) {
  for (const Graph graph : model.with_subgraphs())
    for (const Node node : graph.nodes())
      if (node.fault().empty()) read_rule(node);
}

// A format that is already set stays, and is an anchor.
FormatMap::Entry& FormatMap::entry(Value value) {
  const auto [place, is_new] = entries_.try_emplace(value);
  if (is_new) {
    values_.push_back(value);
    place->second.format = value.format();
    offer(value, place->second.format);
  }
  return place->second;
}

void FormatMap::read_rule(Node node) {
  const FormatFacts facts = format_facts(node);
  for (const auto& [port, format] : facts.anchors)
    if (const Value value = port.on(node)) offer(value, meant_for(value, format));
  for (const auto& [from, to, axes] : facts.links) link(from.on(node), to.on(node), axes);
}

void FormatMap::link(Value from, Value to, const std::vector<int64_t>& axes) {
  if (!from || !to) return;
  entry(from).edges.push_back({to, axes});
  if (const auto back = inverse(axes)) entry(to).edges.push_back({from, *back});
}

void FormatMap::offer(Value value, const std::string& format) {
  // A layout is relative to the format, so naming one would change what the bytes mean.
  const bool is_private = value.format().empty() && !value.layout().empty();
  if (!fits(value, format) || is_private) return;
  if (entry(value).offers.insert(format).second) wave_.push_back(value);
}

void FormatMap::spread() {
  while (!wave_.empty()) {
    std::vector<const Entry*> reached;
    for (const Value value : std::exchange(wave_, {})) {
      Entry& self = entry(value);
      if (std::exchange(self.has_spread, true)) continue;
      if (self.format.empty()) self.format = *self.offers.begin();
      if (fits(value, self.format)) reached.push_back(&self);
    }
    for (const Entry* source : reached)
      for (const Edge& edge : source->edges) offer(edge.to, permuted(source->format, edge.axes));
  }
}

std::vector<Value> FormatMap::newly_labelled() const {
  std::vector<Value> values = values_;
  std::erase_if(values, [&](Value value) { return entries_.at(value).format == value.format(); });
  return values;
}

std::set<std::string> FormatMap::conflicts() const {
  std::set<std::string> notes;
  for (const auto& [value, self] : entries_) {
    if (self.offers.size() < 2) continue;
    notes.insert(cat("anchors disagree on whether \"", value.name(), "\" is ",
                     join(self.offers, " or "), "; it is taken as ", self.format));
  }
  return notes;
}

}  // namespace graft::formats
