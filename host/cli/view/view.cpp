#include "commands.h"
#include "files.h"
#include "ir/text.h"
#include "messages/progress.h"
#include "runtime/program.h"
#include "stages.h"
#include "view/picture.h"

namespace graft::cli {
namespace {

// page.html with its style and its scripts; the build joins them.
constexpr char page_text[] =  // NOLINT(modernize-avoid-c-arrays): its length is the literal's.
#include GRAFT_PAGE
    ;

std::string key_of(const NodeReport& node) { return cat(node.name, '\n', node.op, node.from); }

using Times = std::multimap<std::string, double>;

Times measure(const std::filesystem::path& model, const SessionOptions& options,
              const FeedArguments& feed) {
  Times times;
  for (const auto& row : bench(model, options, feed, {.seconds = 0.1, .profile = true}).profile)
    times.emplace(key_of(row.node), row.seconds);
  return times;
}

// Lists one stage's nodes.
class Painter {
 public:
  Painter(const Stage& stage, const Executors& executors, Times times)
      : executors_(executors), times_(std::move(times)) {
    for (const ir::Node* node : ir::all_nodes(*stage.graph))
      ids_.emplace(node, cat(stage.node_ids[ids_.size()]));
    add_graph(*stage.graph->root, "", nullptr);
  }

  std::vector<Picture::Node> nodes;

 private:
  void add_graph(const ir::Graph& graph, const std::string& scope,
                 const OpenExecutor* group_executor) {
    for (const ir::Value* argument : graph.arguments) {
      Picture::Node& port = add_port(scope, "input", argument->index, argument->name, *argument);
      port.outputs = {port.text};
    }
    for (ir::Node* node : graph.nodes)
      add_node(*node, scope, group_executor ? group_executor : executors_.find(*node));
    for (size_t i = 0; i < graph.results.values.size(); ++i) {
      const ir::Value& result = *graph.results.values[i];
      const std::string& name = graph.result_names[i];
      add_source(add_port(scope, "output", i, name.empty() ? result.name : name, result), &result);
    }
  }

  Picture::Node& add_port(const std::string& scope, const char* kind, size_t index,
                          const std::string& name, const ir::Value& value) {
    return nodes.emplace_back(Picture::Node{.id = cat(scope, kind, index),
                                            .scope = scope,
                                            .is_port = true,
                                            .op = kind,
                                            .name = name.empty() ? cat(index) : name,
                                            .text = ir::print_type(value)});
  }

  void add_node(const ir::Node& node, const std::string& scope, const OpenExecutor* executor) {
    const NodeReport report = report_of(node, executor);
    Picture::Node shown{.id = ids_.at(&node),
                        .scope = scope,
                        .op = node.op,
                        .name = report.name,
                        .executor = report.executor,
                        .text = ir::print_node(node),
                        .fault = node.fault,
                        .from = report.from,
                        .subgraphs = node.subgraphs.size()};
    if (const auto time = times_.extract(key_of(report))) shown.seconds = time.mapped();
    for (const ir::Value* output : node.outputs) shown.outputs.push_back(ir::print_type(*output));
    for (const ir::Value* input : node.inputs.values) add_source(shown, input);
    for (const ir::Node* control : node.control_inputs)
      shown.sources.push_back({.id = ids_.at(control), .is_control = true});

    const bool is_group = !node.executor.empty();
    for (size_t i = 0; i < node.subgraphs.size(); ++i) {
      add_graph(*node.subgraphs[i], cat(shown.id, ':', i), is_group ? executor : nullptr);
      for (const ir::Node* member : node.subgraphs[i]->nodes)
        if (is_group) shown.members.push_back(member->op);
    }
    nodes.push_back(std::move(shown));
  }

  // Constants are not drawn; they are in their users' text.
  void add_source(Picture::Node& user, const ir::Value* value) const {
    if (!value || value->is_constant()) return;
    user.sources.push_back(
        {.id = value->producer ? ids_.at(value->producer) : cat(user.scope, "input", value->index),
         .closes_loop = value->is_back_edge()});
  }

  const Executors& executors_;
  Times times_;
  std::unordered_map<const ir::Node*, std::string> ids_;
};

void write_page(const std::filesystem::path& file, const Picture& picture) {
  // With no "<" in it, no name can end the script element that holds it.
  std::string json;
  for (const char letter : picture_json(picture))
    letter == '<' ? json += "\\u003c" : json += letter;
  constexpr std::string_view page = page_text, slot = "{{data}}";
  const size_t at = page.find(slot);
  write_file(file, {page.substr(0, at), json, page.substr(at + slot.size())});
}

}  // namespace

ViewReport view(const std::filesystem::path& model, const std::filesystem::path& file,
                const SessionOptions& options, const FeedArguments& feed, bool runs) {
  const Progress progress("drawing");
  Compiler compiler(feed.applied_to(options));
  compiler.read(model);
  const std::vector<Stage> stages = record_stages(compiler);

  Picture picture{.model = model.filename(), .pipeline = options.pipeline};
  for (const auto& executor : compiler.pipeline().executors)
    picture.executors.emplace_back(executor.part->part.name);
  Times times;
  try {
    if (runs) times = measure(model, options, feed);
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    picture.why_not_timed = error.what();
  }

  std::unordered_map<std::string, size_t> latest;  // By id.
  for (const Stage& stage : stages) {
    auto& shown = picture.stages.emplace_back(stage.name(), stage.rewrites);
    Painter painter(stage, compiler.executors(), &stage == &stages.back() ? times : Times());
    for (Picture::Node& node : painter.nodes) {
      const auto [entry, is_new] = latest.try_emplace(node.id);
      if (is_new || picture.nodes[entry->second] != node) {
        entry->second = picture.nodes.size();
        picture.nodes.push_back(std::move(node));
      }
      shown.nodes.push_back(entry->second);
    }
  }
  write_page(file, picture);
  return {file, stages.size(), picture.why_not_timed};
}

}  // namespace graft::cli
