#include <iostream>
#include <nlohmann/json.hpp>

#include "output.h"
#include "view/picture.h"

namespace graft::cli {
namespace {

using Json = nlohmann::ordered_json;

// A model's names need not be UTF-8, and may hold control characters.
std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

void print(const Json& json) { std::cout << dump(json, 2) << '\n'; }

void print_line(const Json& json) { std::cout << dump(json, -1) + '\n' << std::flush; }

template <class List, class Convert>
Json list_of(const List& items, const Convert& convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

template <class Pairs>
Json object_of(const Pairs& pairs, const auto& convert) {
  Json object = Json::object();
  for (const auto& [key, value] : pairs) object[key] = convert(value);
  return object;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

double milliseconds(double seconds) { return seconds * 1e3; }

Json signature_json(const ValueSignature& value) {
  const auto dimension_json = [](const ValueSignature::Dimension& dimension) {
    return dimension.size >= 0 ? Json(dimension.size) : text_or_null(dimension.name);
  };
  return {{"name", value.name},
          {"dtype", to_string(value.dtype)},
          {"shape", value.shape ? list_of(*value.shape, dimension_json) : Json()}};
}

Json node_json(const NodeReport& node) {
  Json json{{"name", node.name},
            {"op", node.op},
            {"executor", text_or_null(node.executor)},
            {"from", node.from}};
  if (!node.why.empty()) json["why"] = node.why;
  return json;
}

Json pass_json(const PassReport& pass) {
  return {{"name", pass.name},
          {"ms", milliseconds(pass.seconds)},
          {"rewrites", object_of(pass.rewrites, std::identity())},
          {"notes", pass.notes}};
}

Json output_json(const RunReport::Output& output) {
  const Tensor tensor = output.array.view();
  return {{"name", output.name},
          {"dtype", to_string(tensor.dtype())},
          {"shape", list_of(tensor.dims(), std::identity())},
          {"file", text_or_null(output.file)}};
}

Json node_time_json(const BenchReport::NodeTime& row) {
  Json json = node_json(row.node);
  json["ms"] = milliseconds(row.seconds);
  json["calls"] = row.calls;
  return json;
}

Json case_json(const TestReport::Case& result) {
  return {{"folder", result.folder.string()},
          {"passed", !result.failure},
          {"error", result.failure ? Json(*result.failure) : Json()}};
}

Json part_json(const PartReport& part) {
  return {{"kind", part.kind},
          {"name", part.name},
          {"summary", part.summary},
          {"library", part.library.string()},
          {"options", object_of(part.options, std::identity())},
          {"needs", part.needs},
          {"establishes", part.establishes},
          {"destroys", part.destroys},
          {"ops", part.ops}};
}

Json fault_json(const VerifyReport::Fault& fault) {
  return {{"pass", text_or_null(fault.pass)},
          {"rule", text_or_null(fault.rule)},
          {"rewrite", fault.rewrite > 0 ? Json(fault.rewrite) : Json()},
          {"executor", text_or_null(fault.executor)},
          {"op", text_or_null(fault.op)},
          {"nodes", fault.nodes},
          {"text", fault.text},
          {"inputs", fault.inputs},
          {"problem", fault.problem},
          {"error", fault.error ? Json(*fault.error) : Json()}};
}

Json picture_node_json(const Picture::Node& node) {
  const auto source_json = [](const Picture::Source& source) {
    Json json{{"id", source.id}};
    if (source.is_control) json["isControl"] = true;
    if (source.closes_loop) json["closesLoop"] = true;
    return json;
  };
  return {{"id", node.id},
          {"scope", node.scope},
          {"isPort", node.is_port},
          {"op", node.op},
          {"name", node.name},
          {"executor", node.executor},
          {"text", node.text},
          {"fault", node.fault},
          {"from", node.from},
          {"members", node.members},
          {"outputs", node.outputs},
          {"sources", list_of(node.sources, source_json)},
          {"subgraphs", node.subgraphs},
          {"ms", milliseconds(node.seconds)}};
}

}  // namespace

void print_json(const RunReport& report) {
  print({{"outputs", list_of(report.outputs, output_json)}});
}

void print_json(const BenchReport& report) {
  Json latency = object_of(report.percentiles, milliseconds);
  latency["mean"] = milliseconds(report.mean);
  print({{"load_ms", milliseconds(report.load)},
         {"first_result_ms", milliseconds(report.first_result)},
         {"runs", report.runs},
         {"latency_ms", latency},
         {"peak_memory_bytes", report.peak_memory},
         {"profile", list_of(report.profile, node_time_json)}});
}

void print_json(const ProjectReport& report) { print({{"files", report.files}}); }

void print_json(const SwapReport& report) {
  print_line({{"event", "graph"},
              {"changed", report.changed},
              {"first_pass", text_or_null(report.first_pass)},
              {"compile_ms", milliseconds(report.seconds)},
              {"nodes", report.nodes},
              {"diff", report.diff ? Json(*report.diff) : Json()}});
}

void print_json(const TrialReport& report) {
  print_line({{"event", "check"},
              {"difference", text_or_null(report.difference)},
              {"notes", report.notes},
              {"run_ms", milliseconds(report.seconds)}});
}

void print_json_error(const std::string& error) {
  print_line({{"event", "error"}, {"message", error}});
}

void print_json(const TestReport& report) {
  print({{"passed", report.passed},
         {"failed", report.failed},
         {"cases", list_of(report.cases, case_json)}});
}

void print_json(const CheckReport& report) {
  const auto op_json = [](const CheckReport::Op& op) {
    Json failure;
    if (const auto& found = op.failure)
      failure = {{"error", found->error}, {"graph", found->graph}, {"shapes", found->shapes}};
    return Json{{"op", op.name}, {"graphs", op.graphs}, {"runs", op.runs}, {"failure", failure}};
  };
  print({{"executor", report.executor},
         {"failed", report.failed},
         {"ops", list_of(report.ops, op_json)}});
}

void print_json(const OptimizeReport& report) {
  const auto file_json = [](const OptimizeReport::File& file) {
    return Json{{"ops", object_of(file.ops, std::identity())}, {"bytes", file.bytes}};
  };
  print({{"before", file_json(report.before)},
         {"after", file_json(report.after)},
         {"written", list_of(report.written, text_or_null)},
         {"compared_runs", report.compared_runs},
         {"why_not_compared", text_or_null(report.why_not_compared)}});
}

void print_json(const Inspection& inspection) {
  print({{"inputs", list_of(inspection.inputs, signature_json)},
         {"outputs", list_of(inspection.outputs, signature_json)},
         {"passes", list_of(inspection.passes, pass_json)},
         {"nodes", list_of(inspection.nodes, node_json)},
         {"text", inspection.text}});
}

void print_json(const VerifyReport& report) {
  const auto checks_json = [](const std::vector<VerifyReport::Check>& checks, const char* unit) {
    return list_of(checks, [&](const VerifyReport::Check& check) -> Json {
      return {{"name", check.name}, {unit, check.count}, {"result", check.result}};
    });
  };
  Json reduced;
  if (const auto& made = report.reduced)
    reduced = {{"folder", made->folder.string()}, {"nodes", made->nodes}, {"replay", made->replay}};
  print({{"inputs", report.inputs},
         {"passes", checks_json(report.passes, "rewrites")},
         {"executors", checks_json(report.executors, "nodes")},
         {"notes", report.notes},
         {"fault", report.fault ? fault_json(*report.fault) : Json()},
         {"reduced", reduced}});
}

void print_json(const ViewReport& report) {
  print({{"file", report.file.string()},
         {"stages", report.stages},
         {"why_not_timed", text_or_null(report.why_not_timed)}});
}

std::string picture_json(const Picture& picture) {
  const auto stage_json = [](const Picture::Stage& stage) -> Json {
    return {{"name", stage.name},
            {"rewrites", object_of(stage.rewrites, std::identity())},
            {"nodes", stage.nodes}};
  };
  return dump({{"model", picture.model},
               {"pipeline", picture.pipeline},
               {"whyNotTimed", picture.why_not_timed},
               {"executors", picture.executors},
               {"nodes", list_of(picture.nodes, picture_node_json)},
               {"stages", list_of(picture.stages, stage_json)}},
              -1);
}

void print_json(const std::vector<PassDiff>& diffs) {
  print(list_of(diffs, [](const PassDiff& step) -> Json {
    return {{"pass", step.pass},
            {"rewrites", object_of(step.rewrites, std::identity())},
            {"diff", step.diff}};
  }));
}

void print_json(const std::vector<PartReport>& parts) { print(list_of(parts, part_json)); }

std::string trace_json(const std::vector<TraceEvent>& events) {
  using Microseconds = std::chrono::duration<double, std::micro>;
  static constexpr std::array kinds{"inference", "wait", "kernel", "device"};
  auto origin = std::chrono::steady_clock::time_point::max();
  for (const TraceEvent& event : events) origin = std::min(origin, event.start);

  // The host is row 1, and each device has one below it.
  std::vector<std::string> rows{"host"};
  const auto event_json = [&](const TraceEvent& event) {
    const std::string& row =
        event.kind == TraceEvent::Kind::device ? event.node->executor : rows[0];
    const size_t place = std::ranges::find(rows, row) - rows.begin();
    if (place == rows.size()) rows.push_back(row);
    return Json{{"name", event.node->op},
                {"cat", kinds.at(std::to_underlying(event.kind))},
                {"ph", "X"},
                {"ts", Microseconds(event.start - origin).count()},
                {"dur", Microseconds(event.duration).count()},
                {"pid", 1},
                {"tid", place + 1},
                {"args", node_json(*event.node)}};
  };
  Json list = list_of(events, event_json);
  for (size_t i = 0; rows.size() > 1 && i < rows.size(); ++i)
    list.push_back({{"name", "thread_name"},
                    {"ph", "M"},
                    {"pid", 1},
                    {"tid", i + 1},
                    {"args", {{"name", rows[i]}}}});
  return dump({{"traceEvents", list}}, -1);
}

}  // namespace graft::cli
