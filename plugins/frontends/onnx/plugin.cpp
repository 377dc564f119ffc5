#include <graft/frontend.h>

#include "common/wire_fields.h"
#include "faithful.h"
#include "order.h"
#include "scope.h"
#include "values.h"
#include "versions.h"
#include "writer.h"

namespace graft::onnx {
namespace {

// Before it, every initializer had to be listed among the inputs.
constexpr int64_t first_ir_with_optional_inputs = 4;

// The start of a file that holds text, from its first word; empty for any other file.
std::string_view opening_text(std::string_view bytes) {
  std::string_view text = bytes.substr(0, 4096);
  const auto is_binary = [](unsigned char byte) { return byte < '\t'; };
  if (std::ranges::any_of(text, is_binary)) return {};
  return text.substr(std::min(text.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), text.size()));
}

// Field 1 is an integer in a ModelProto, where a TensorFlow GraphDef has a message.
bool has_ir_version(std::string_view bytes) {
  try {
    for (Fields fields(bytes); fields.next(); fields.skip())
      if (fields.number() == 1) return fields.is_integer();
    return false;
  } catch (const protozero::exception&) {
    return false;
  }
}

bool recognizes(const Source& source) {
  const std::string_view text = opening_text(source.bytes);
  if (text.starts_with("graph(") || text.starts_with("//")) return false;
  return source.path.ends_with(".onnx") || has_ir_version(source.bytes);
}

void describe(Graph graph, const proto::Model& model) {
  set_metadata(graph, "producer_name", std::string(model.producer_name));
  set_metadata(graph, "graph_name", std::string(model.graph.name));
  set_metadata(graph, "domain", std::string(model.domain));
  set_metadata(graph, "description", std::string(model.description));
  set_metadata(graph, "version", cat(model.version));
  if (model.opsets.contains("")) set_metadata(graph, "opset", cat(model.opsets.at("")));
  for (const auto& [key, value] : model.metadata)
    set_metadata(graph, cat("custom:", key), std::string(value));
}

template <bool IsFaithful>
void read(const Source& source, const Builder& builder) {
  proto::Model model = proto::parse_model(source.bytes);
  proto::Graph& graph = model.graph;
  if (!source.outputs.empty()) select_outputs(graph, source.outputs);
  require(!graph.outputs.empty(), "the model has no outputs");
  describe(builder.graph(), model);

  Import import(model, source.path);
  if (IsFaithful) import.target_opset = remember_model(builder.graph(), model, source.bytes);
  if (import.opset > newest_opset)
    log(GRAFT_LOG_WARNING, "the model has opset ", *import.opset, "; it is read as opset ",
        newest_opset, ", the newest that Graft knows");

  Scope scope(import, builder);
  for (const auto& [name, type] : graph.inputs)
    require(type.dtype() != DType::undefined, "input \"", name,
            "\" has no type, or one that is not a tensor, a sequence, an optional or a map");
  const bool has_optional_inputs = model.ir_version >= first_ir_with_optional_inputs;
  for (const auto& [name, type] : has_optional_inputs ? graph.all_inputs : graph.inputs)
    if (type.dtype() != DType::undefined) scope.define(name, builder.argument(type));
  scope.read(graph);
  for (const auto& [name, type] : graph.outputs)
    builder.result(scope.find(name), std::string(name), type);
}

}  // namespace
}  // namespace graft::onnx

GRAFT_PLUGIN(registry) {
  using namespace graft::onnx;
  registry.add(graft::Frontend{"onnx", "Reads ONNX models and tensors", recognizes, read<false>,
                               read_value});
  registry.add(graft::Frontend{
      "onnx.faithful", "Reads ONNX models with all that writing them back needs, and writes them",
      recognizes, read<true>, read_value, write_model});
  registry.add(verbatim_ops());
}
