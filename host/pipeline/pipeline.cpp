#include "pipeline/pipeline.h"

#include <algorithm>
#include <set>

#include "loader/listing.h"
#include "pipeline/description.h"
#include "pipeline/options.h"
#include "pipeline/order.h"

namespace graft {
namespace {

std::shared_ptr<Loader> make_loader(std::vector<std::filesystem::path> folders,
                                    const Description& description) {
  std::error_code unreadable;
  for (const auto& folder : folders)
    require(is_directory(folder, unreadable), "no plugin folder \"", folder.string(), '"');
  folders.append_range(description.plugin_paths);
  return std::make_shared<Loader>(std::move(folders));
}

template <class Table>
Configured<Table> load_part(Loader& loader, const Entry& entry) {
  const auto part = entry.place.blame([&] { return loader.find<Table>(entry.name); });
  return {part, resolve_options(entry, part->part), entry.place};
}

// Passes may run many times, but the parts of the other lists are told apart by their names.
template <class Table>
std::vector<Configured<Table>> load_distinct(Loader& loader, Lists& lists) {
  std::vector<Configured<Table>> parts;
  std::set<std::string> names;
  for (const Entry& entry : lists[kind_of<Table>]) {
    if (!names.insert(entry.name).second)
      entry.place.fail(kind_name(entry.kind), " \"", entry.name, "\" is listed twice");
    parts.push_back(load_part<Table>(loader, entry));
  }
  return parts;
}

std::vector<PassEntry> load_passes(Loader& loader, const std::vector<Entry>& entries) {
  std::vector<PassEntry> passes;
  passes.reserve(entries.size());
  for (const Entry& entry : entries)
    passes.push_back(entry.is_repeat() ? PassEntry{.repeat = load_passes(loader, entry.repeat)}
                                       : PassEntry{.pass = load_part<GraftPass>(loader, entry)});
  return passes;
}

std::vector<Part<GraftLayout>> load_layouts(
    Loader& loader, const std::vector<Configured<GraftExecutor>>& executors) {
  std::vector<Part<GraftLayout>> layouts;
  for (const auto& executor : executors) {
    for (const std::string& name : strings_of(executor.part->layouts)) {
      auto layout = executor.place.blame([&] { return loader.find<GraftLayout>(name); });
      if (!std::ranges::contains(layouts, layout)) layouts.push_back(std::move(layout));
    }
  }
  return layouts;
}

}  // namespace

Pipeline load_pipeline(const std::string& name,
                       const std::vector<std::filesystem::path>& plugin_folders) {
  return load_pipeline(read_description(name), plugin_folders);
}

Pipeline load_pipeline(Description description,
                       const std::vector<std::filesystem::path>& plugin_folders) {
  Lists& lists = description.lists;
  Pipeline pipeline{make_loader(plugin_folders, description)};
  Loader& loader = *pipeline.loader;

  for (const auto& frontend : load_distinct<GraftFrontend>(loader, lists))
    pipeline.frontends.push_back(frontend.part);
  for (const auto& ops : load_distinct<GraftOps>(loader, lists)) pipeline.ops.push_back(ops.part);
  pipeline.passes = load_passes(loader, lists[GRAFT_PART_PASS]);
  pipeline.executors = load_distinct<GraftExecutor>(loader, lists);
  pipeline.layouts = load_layouts(loader, pipeline.executors);
  check_order(pipeline);
  return pipeline;
}

PluginListing list_plugins(const SessionOptions& options) {
  const auto loader = make_loader(options.plugins, read_description(options.pipeline));
  const auto files = loader->library_files();
  if (files.empty()) return {.problems = {loader->no_plugins_message()}};
  return list_libraries(files);
}

}  // namespace graft
