// The numbers are the field numbers of onnx.proto.
#include "writer.h"

#include <graft/frontend.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "common/opsets.h"
#include "encode.h"
#include "graph_writer.h"
#include "types.h"

namespace graft::onnx {
namespace {

using Metadata = std::map<std::string, std::string>;

// Protobuf's limit, less room for what lies around the graph.
constexpr size_t largest_graph = (size_t{2} << 30) - (size_t{64} << 20);
// So that a runtime can map each weight.
constexpr size_t external_alignment = 4096;

template <class Fill>
void write_file(const std::string& path, const Fill& fill) {
  std::ofstream file(path, std::ios::binary);
  fill(file);
  file.close();
  require(file.good(), "cannot write ", path, ": ", std::strerror(errno));
}

// Some forms are younger than their op.
int64_t first_opset_for(Node node) {
  const auto takes = [&] { return node.input(0).dtype(); };
  if (node.is("Equal") && takes() == DType::string) return 19;
  if (node.is("Mod") && is_float(takes()) && !node.flag("fmod")) return 28;
  if (node.is("BitShift") && !is_unsigned(takes())) return 28;
  if ((node.is("ScatterElements") || node.is("ScatterND")) && node.text("reduction") == "mean")
    return 29;
  return node.is("HammingWindow") ? 29 : first_opset_of(node.op());
}

// For a model that came from another format.
int64_t lowest_opset_for(Graph model) {
  int64_t opset = default_written_opset;
  for (const Graph graph : model.with_subgraphs())
    for (const Node node : graph.nodes())
      if (const int64_t first = first_opset_for(node); first != no_opset)
        opset = std::max(opset, first);
  return opset;
}

// Version 4 is the first whose initializers need not be inputs.
int64_t ir_version_for(std::string_view original, int64_t opset) {
  for (Fields fields(original); fields.next(); fields.skip())
    if (fields.number() == 1) return std::max<int64_t>(fields.integer(), 4);
  constexpr std::array opsets_that_raised_it{19, 21, 23, 24, 25, 28};
  return 8 +
         std::ranges::count_if(opsets_that_raised_it, [&](int since) { return opset >= since; });
}

bool fixes_more(const Type& known, const Type& declared) {
  if (!known.has_rank() || is_container(known.dtype())) return false;
  if (!declared.has_rank(known.rank())) return true;
  for (size_t axis = 0; axis < known.rank(); ++axis)
    if (known.shape()[axis].is_static() && !same(known.shape()[axis], declared.shape()[axis]))
      return true;
  return false;
}

// The ValueInfoProtos of a file's inputs or outputs.
class Declarations {
 public:
  Declarations(std::string_view graph, uint32_t field) {
    for (const auto info : all_fields(graph, field)) infos_[field_at(info, {1})] = info;
  }

  Type type_of(std::string_view name) { return parse_type(field_at(infos_[name], {2})); }

  // The file's own, unless that has no type or `known` is to take its place.
  Message info(std::string_view name, const Type& known, bool prefers_known) {
    const std::string_view declared = field_at(infos_[name], {2});
    Message info;
    info.bytes(1, name).copy(infos_[name], {1, 2});
    if (known.dtype() != DType::undefined && (declared.empty() || prefers_known))
      return info.message(2, encode_type(known, declared));
    return info.bytes(2, declared);
  }

 private:
  std::unordered_map<std::string_view, std::string_view> infos_;
};

Message write_graph(Export& shared, Graph graph, std::string_view original) {
  GraphWriter writer(shared, graph);
  Message& message = writer.message();
  message.copy(original, {11, 12});
  if (field_at(original, {2}).empty()) message.bytes(2, "main");

  Declarations inputs(original, 11), outputs(original, 12);
  bool is_pinned = false;
  for (const Value argument : graph.arguments()) {
    const std::string name(argument.name());
    shared.values.reserve(name);
    writer.name_argument(argument, name);
    const bool differs = fixes_more(argument.type(), inputs.type_of(name));
    is_pinned |= differs;
    message.message(11, inputs.info(name, argument.type(), differs));
    if (argument.fallback()) writer.add_initializer(name, argument.fallback().constant());
  }

  std::vector<std::string> names;
  for (const Value result : graph.results()) {
    const auto [name, declared] = output_of(graph, names.size());
    const Type known = result.type();
    const bool is_wrong = known.has_rank() && declared.has_rank() && !is_container(known.dtype()) &&
                          differ(known.shape(), declared.shape());
    message.message(
        12, outputs.info(name, known, is_wrong || (is_pinned && fixes_more(known, declared))));
    shared.values.reserve(name);
    names.push_back(name);
  }
  writer.write(names);
  return message;
}

Message entry(std::string_view key, std::string_view value) {
  return Message().bytes(1, key).bytes(2, value);
}

void add_external_weights(Message& graph, const Export& shared, const std::string& path) {
  const std::string location = std::filesystem::path(path).filename();
  write_file(path, [&](std::ofstream& file) {
    size_t offset = 0;
    for (const auto& [name, tensor] : shared.weights) {
      if (tensor.dtype() == DType::string) {
        graph.message(5, encode_tensor(name, tensor, tensor.dims()));
        continue;
      }
      std::string storage;
      const std::string_view bytes = raw_data_of(tensor, storage);
      const size_t gap =
          bytes.size() < 16 * external_alignment ? -offset % 64 : -offset % external_alignment;
      file << std::string(gap, '\0') << bytes;
      graph.message(5, encode_tensor_head(name, tensor.dtype(), tensor.dims())
                           .message(13, entry("location", location))
                           .message(13, entry("offset", cat(offset + gap)))
                           .message(13, entry("length", cat(bytes.size())))
                           .integer(14, 1));
      offset += gap + bytes.size();
    }
  });
}

}  // namespace

void write_model(Graph graph, const std::string& path) {
  Metadata metadata = metadata_of(graph);
  const bool was_onnx = metadata.contains(model_key);
  Export shared{was_onnx ? std::stoll(metadata.at(target_opset_key)) : lowest_opset_for(graph),
                was_onnx};
  Message main = write_graph(shared, graph, metadata[graph_key]);

  Message whole = main;
  for (const auto& [name, tensor] : shared.weights)
    whole.message(5, encode_tensor(name, tensor, tensor.dims()));
  const bool is_split =
      whole.size() > largest_graph || (metadata.contains(external_key) && !shared.weights.empty());
  if (is_split) add_external_weights(main, shared, path + ".data");
  require(main.size() <= largest_graph, "the graph is too large for ONNX, even without weights");

  const std::string& original = metadata[model_key];
  Message model;
  model.integer(1, ir_version_for(original, shared.opset)).copy(original, {1});
  if (!was_onnx) model.bytes(2, "graft");
  for (const auto opset : all_fields(original, 8))
    shared.domains.erase(std::string(field_at(opset, {1})));
  if (!was_onnx) shared.domains.insert("");
  for (const std::string& domain : shared.domains)
    model.message(8, Message().bytes(1, domain).integer(2, domain.empty() ? shared.opset : 1));
  model.message(7, is_split ? main : whole);
  write_file(path, [&](std::ofstream& file) { model.write(file); });
  set_census(graph, shared.census);
}

}  // namespace graft::onnx
