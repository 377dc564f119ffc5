#include "stages.h"

#include "commands.h"
#include "ir/diff.h"

namespace graft::cli {

std::vector<Stage> record_stages(Compiler& compiler, const std::string& after) {
  std::vector<Stage> stages;
  std::map<std::string, size_t> rewrites;
  std::unordered_map<const ir::Node*, size_t> ids;
  size_t id_count = 0;
  // A new node may lie where an erased one did.
  const auto name_anew = [&](const std::vector<ir::Node*>& nodes) {
    for (const ir::Node* node : nodes) ids[node] = id_count++;
  };
  const auto record = [&](const Configured<GraftPass>* pass) {
    Stage stage{pass, ir::copy_of(compiler.model()), std::exchange(rewrites, {})};
    for (const ir::Node* node : ir::all_nodes(compiler.model()))
      stage.node_ids.push_back(ids.at(node));
    stages.push_back(std::move(stage));
  };

  name_anew(ir::all_nodes(compiler.model()));
  record(nullptr);
  compiler.observe({.after_rewrite =
                        [&](const Rewrite& rewrite) {
                          ++rewrites[rewrite.rule];
                          name_anew(rewrite.added);
                        },
                    .after_pass =
                        [&](const Configured<GraftPass>& pass, bool has_changed) {
                          if (has_changed) record(&pass);
                        }});
  compiler.run_passes(after);
  compiler.observe({});
  return stages;
}

std::vector<PassDiff> pass_diffs(const std::filesystem::path& model, const SessionOptions& options,
                                 const std::string& after) {
  Compiler compiler(options);
  compiler.read(model);
  std::vector<PassDiff> diffs;
  std::string before;
  for (const Stage& stage : record_stages(compiler, after)) {
    std::string text = ir::comparable_text(*stage.graph);
    if (stage.pass) diffs.push_back({stage.name(), stage.rewrites, ir::diff(before, text)});
    before = std::move(text);
  }
  return diffs;
}

}  // namespace graft::cli
