// Frontends: parts that read a file format into a graph, and may write it.
#pragma once

#include <graft/builder.h>
#include <graft/plugin.h>

#include <map>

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
  // Optional: writes a model to a path, and any further files beside it.
  void (*write)(Graph, const std::string& path) = nullptr;
};

// Keys: "producer_name", "graph_name", "domain", "description", "version", "opset", and
// "custom:KEY" for the model's own entries.
inline void set_metadata(Graph graph, const std::string& key, const std::string& value) {
  detail::check(detail::host->set_metadata(graph.raw(), key.c_str(), {value.data(), value.size()}));
}

inline std::map<std::string, std::string> metadata_of(Graph graph) {
  std::map<std::string, std::string> entries;
  const char* key = nullptr;
  for (GraftString value{}; detail::host->metadata(graph.raw(), entries.size(), &key, &value);)
    entries[key].assign(value.data, value.size);
  return entries;
}

// What Builder::result was told.
struct Output {
  std::string name;
  Type declared;
};

inline Output output_of(Graph graph, size_t result) {
  require(result < graph.results().size(), "the graph has no result ", result);
  GraftOutputInfo info{sizeof(GraftOutputInfo)};
  detail::host->output_info(graph.raw(), result, &info);
  return {info.name, Type(*info.declared)};
}

// The bytes of a further file of the model. Large constants made from them are not copied.
inline std::string_view map_file(Graph graph, const std::string& path) {
  GraftString bytes{};
  detail::check(detail::host->map_file(graph.raw(), path.c_str(), &bytes));
  return {bytes.data, bytes.size};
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
  static GraftStatus write(void* self, GraftGraph* graph, const char* path) {
    return guard([&] { definition_of<Frontend>(self).write(Graph(graph), path); });
  }

  Frontend definition;
  GraftFrontend table{part_head(this, GRAFT_PART_FRONTEND), recognizes, read,
                      definition.read_tensor ? read_tensor : nullptr,
                      definition.write ? write : nullptr};
};

}  // namespace graft
