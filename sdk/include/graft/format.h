// Format rules: what an op says about the meaning of its operands' axes.
#pragma once

#include <graft/graph.h>

namespace graft {

// An input or output of a node, or an argument or result of one of its subgraphs.
struct Port {
  GraftPort raw;

  static Port input(size_t index) { return {{-1, false, index}}; }
  static Port output(size_t index) { return {{-1, true, index}}; }
  static Port argument(int32_t subgraph, size_t index) { return {{subgraph, false, index}}; }
  static Port result(int32_t subgraph, size_t index) { return {{subgraph, true, index}}; }

  bool is_inside() const { return raw.subgraph >= 0; }

  // False for an omitted input or output.
  Value on(Node node) const {
    if (!is_inside()) return raw.is_output ? node.output(raw.index) : node.input(raw.index);
    const Graph graph = node.subgraph(static_cast<size_t>(raw.subgraph));
    return (raw.is_output ? graph.results() : graph.arguments()).at(raw.index);
  }
};

// Where an op's rule writes. Ports that are omitted, or whose rank does not fit, do no harm.
class FormatRule {
 public:
  explicit FormatRule(const GraftFormatSink* sink) : sink_(sink) {}

  void anchor(Port port, const std::string& format) const {
    sink_->anchor(sink_->self, port.raw, format.c_str());
  }
  // Across a subgraph's edge, sharing also says that the ports are the same bytes.
  void share(Port a, Port b) const { permute(a, b, {}); }
  // Axis i of `to` is axis axes[i] of `from`.
  void permute(Port from, Port to, Ints axes) const {
    sink_->link(sink_->self, from.raw, to.raw, axes.data(), axes.size());
  }

 private:
  const GraftFormatSink* sink_;
};

// What the rule says about one node, for a pass to read.
struct FormatFacts {
  struct Anchor {
    Port port;
    std::string format;
  };
  struct Link {
    Port from;
    Port to;
    std::vector<int64_t> axes;  // Empty when the two share a format.
  };
  std::vector<Anchor> anchors;
  std::vector<Link> links;
};

inline FormatFacts format_facts(Node node) {
  FormatFacts facts;
  const GraftFormatSink sink{
      sizeof(GraftFormatSink), &facts,
      [](void* self, GraftPort port, const char* format) {
        static_cast<FormatFacts*>(self)->anchors.push_back({{port}, format});
      },
      [](void* self, GraftPort from, GraftPort to, const int64_t* axes, size_t count) {
        static_cast<FormatFacts*>(self)->links.push_back({{from}, {to}, {axes, axes + count}});
      }};
  detail::check(detail::host->format_rule(node.raw(), &sink));
  return facts;
}

}  // namespace graft
