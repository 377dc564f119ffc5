// Frontends: parts that read a file format into a graph.
#pragma once

#include <graft/builder.h>
#include <graft/plugin.h>

namespace graft {

struct Source {
  std::string_view bytes;            // Valid only while the frontend reads.
  std::string path;                  // Empty for a model given as bytes.
  std::vector<std::string> outputs;  // Those that the user wants; empty for the model's own.

  explicit Source(const GraftSource& raw)
      : bytes(raw.bytes.data, raw.bytes.size),
        path(raw.path),
        outputs(raw.outputs.items, raw.outputs.items + raw.outputs.count) {}
};

struct Frontend {
  std::string name;
  std::string summary;
  // A quick look. Say yes to a damaged file of the format too, so that `read` can say what is
  // wrong.
  bool (*recognizes)(const Source&);
  void (*read)(const Source&, const Builder&);
  // Optional: reads a file that holds one tensor, as a named constant.
  Value (*read_tensor)(const Source&, const Builder&) = nullptr;
};

// Keys: "producer_name", "graph_name", "domain", "description", "version", "opset", and
// "custom:KEY" for the model's own entries.
inline void set_metadata(Graph graph, const std::string& key, const std::string& value) {
  detail::check(detail::host->set_metadata(graph.raw(), key.c_str(), value.c_str()));
}

// Fills an empty graph from its text form.
inline void parse_text(Graph graph, std::string_view text) {
  detail::check(detail::host->parse_text(graph.raw(), {text.data(), text.size()}));
}

template <>
struct detail::Binding<Frontend> {
  explicit Binding(Frontend frontend) : definition(std::move(frontend)) {}

  static GraftStatus recognizes(void* self, const GraftSource* source, bool* answer) {
    return guard([&] { *answer = definition_of<Frontend>(self).recognizes(Source(*source)); });
  }
  static GraftStatus read(void* self, const GraftSource* source, GraftGraph* graph) {
    return guard(
        [&] { definition_of<Frontend>(self).read(Source(*source), Builder(Graph(graph))); });
  }
  static GraftStatus read_tensor(void* self, const GraftSource* source, GraftGraph* graph,
                                 GraftValue** constant) {
    return guard([&] {
      *constant =
          definition_of<Frontend>(self).read_tensor(Source(*source), Builder(Graph(graph))).raw();
    });
  }

  Frontend definition;
  GraftFrontend table{part_head(this, GRAFT_PART_FRONTEND), recognizes, read,
                      definition.read_tensor ? read_tensor : nullptr};
};

}  // namespace graft
