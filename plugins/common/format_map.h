// Works out what each value's axes mean, without touching the graph.
#pragma once

#include <graft/format.h>

#include <memory_resource>
#include <set>
#include <unordered_map>

namespace graft::formats {

class FormatMap {
 public:
  // Reads the format rules of every node, in subgraphs too.
  explicit FormatMap(Graph model);

  // Proposes a format; one that does not fit the value's rank is dropped.
  void offer(Value value, const std::string& format);

  // Spreads the offers in waves, so a value takes the format of its nearest anchor or, of equally
  // near ones, the first in the alphabet. Neither depends on the order of the nodes.
  void spread();

  // Empty if nothing has reached the value.
  const std::string& format_of(Value value) { return entry(value).format; }
  // The values that have a format here, and none yet in the graph.
  std::vector<Value> newly_labelled() const;
  // One sentence for each value that was offered two formats.
  std::set<std::string> conflicts() const;

 private:
  struct Edge {
    Value to;
    std::vector<int64_t> axes;  // Axis i of `to` is axis axes[i] of this; empty for the same.
  };
  struct Entry {
    std::string format;
    std::set<std::string> offers;
    std::vector<Edge> edges;
    bool has_spread = false;
  };

  Entry& entry(Value value);
  void read_rule(Node node);
  void link(Value from, Value to, const std::vector<int64_t>& axes);

  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<Value, Entry> entries_{&memory_};
  std::vector<Value> values_;  // The keys, in an order that is the same on every compilation.
  std::vector<Value> wave_;    // Those with an offer that they have not passed on.
};

}  // namespace graft::formats
