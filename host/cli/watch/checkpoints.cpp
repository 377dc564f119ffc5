#include "checkpoints.h"

#include "messages/activity.h"

namespace graft::cli {
namespace {

void add_part(auto& recipe, const Pipeline& pipeline, const GraftPart& part,
              const Attributes& options = {}) {
  recipe.push_back({part.name, pipeline.loader->edition_of(part.name, part.kind), options});
}

void add_passes(auto& recipe, const Pipeline& pipeline, const PassEntry& entry) {
  if (entry.pass.part) return add_part(recipe, pipeline, entry.pass.part->part, entry.pass.options);
  recipe.push_back({"{"});
  for (const PassEntry& inner : entry.repeat) add_passes(recipe, pipeline, inner);
  recipe.push_back({"}"});
}

}  // namespace

Checkpoints::Result Checkpoints::compile(const Pipeline& pipeline) {
  Compiler compiler(pipeline, options_);
  checkpoints_.resize(count_unaffected(pipeline));
  checkpoints_.empty() ? read(compiler) : compiler.resume(*checkpoints_.back().graph);

  const std::span<const PassEntry> entries = pipeline.passes;
  for (const PassEntry& entry : entries.subspan(checkpoints_.size() - 1)) run(compiler, entry);
  const std::vector<PassReport>& reports = compiler.reports();
  return {checkpoints_.back().graph, reports.empty() ? "" : reports.front().name};
}

Checkpoints::Recipe Checkpoints::reading_recipe(const Pipeline& pipeline) {
  Recipe recipe;
  for (const auto& frontend : pipeline.frontends) add_part(recipe, pipeline, frontend->part);
  for (const auto& ops : pipeline.ops) add_part(recipe, pipeline, ops->part);
  for (const auto& layout : pipeline.layouts) add_part(recipe, pipeline, layout->part);
  return recipe;
}

Checkpoints::Recipe Checkpoints::recipe_of(const PassEntry& entry, const PassReport& usage,
                                           const Pipeline& pipeline) {
  Recipe recipe;
  add_passes(recipe, pipeline, entry);
  for (const std::string& name : usage.evaluators)
    recipe.push_back({name, pipeline.loader->edition_of(name, GRAFT_PART_EXECUTOR)});
  if (usage.asks_executors)
    for (const auto& executor : pipeline.executors)
      add_part(recipe, pipeline, executor.part->part, executor.options);
  return recipe;
}

size_t Checkpoints::count_unaffected(const Pipeline& pipeline) const {
  if (checkpoints_.empty() || checkpoints_.front().recipe != reading_recipe(pipeline) ||
      !std::ranges::all_of(model_files_, &FileStamp::is_current))
    return 0;
  size_t count = 1;
  for (; count < checkpoints_.size() && count <= pipeline.passes.size(); ++count) {
    const Checkpoint& old = checkpoints_[count];
    const PassEntry& entry = pipeline.passes[count - 1];
    // The passes come first, because another pass may not need the old one's executors.
    const Recipe passes = recipe_of(entry, {}, pipeline);
    if (std::ranges::mismatch(passes, old.recipe).in1 != passes.end() ||
        recipe_of(entry, old.usage, pipeline) != old.recipe)
      break;
  }
  return count;
}

void Checkpoints::read(Compiler& compiler) {
  const Activity activity("reading " + model_.string());
  compiler.read(model_);
  model_files_ = compiler.model().files.stamps();
  compiler.model().close_files();  // They may be overwritten or cut short at any time.
  checkpoints_.push_back({{}, reading_recipe(compiler.pipeline()), ir::copy_of(compiler.model())});
}

void Checkpoints::run(Compiler& compiler, const PassEntry& entry) {
  const size_t earlier_reports = compiler.reports().size();
  const bool has_changed = compiler.run_entries({&entry, 1});
  PassReport usage;
  for (const PassReport& report : std::span(compiler.reports()).subspan(earlier_reports)) {
    usage.asks_executors |= report.asks_executors;
    usage.evaluators.insert_range(report.evaluators);
  }
  checkpoints_.push_back({usage, recipe_of(entry, usage, compiler.pipeline()),
                          has_changed ? ir::copy_of(compiler.model()) : checkpoints_.back().graph});
}

}  // namespace graft::cli
