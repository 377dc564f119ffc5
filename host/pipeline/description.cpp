#include "pipeline/description.h"

#include <algorithm>
#include <limits>

#include "loader/installation.h"
#include "loader/loader.h"
#include "messages/suggest.h"
#include "pipeline/edits.h"
#include "pipeline/json_file.h"

namespace graft {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::array<std::pair<const char*, GraftPartKind>, 4> list_keys{{
    {"frontends", GRAFT_PART_FRONTEND},
    {"ops", GRAFT_PART_OPS},
    {"passes", GRAFT_PART_PASS},
    {"executors", GRAFT_PART_EXECUTOR},
}};

bool is_int64(const json& value) {
  if (value.is_number_unsigned())
    return value.get<uint64_t>() <= uint64_t{std::numeric_limits<int64_t>::max()};
  return value.is_number_integer();
}

Attribute read_option(const std::string& name, const json& value, const Place& place) {
  if (value.is_boolean()) return {name, value.get<bool>()};
  if (is_int64(value)) return {name, value.get<int64_t>()};
  if (value.is_number()) return {name, value.get<float>()};
  if (value.is_string()) return {name, value.get<std::string>()};

  const auto all = [&](auto test) { return std::ranges::all_of(value, test); };
  if (all(is_int64)) return {name, value.get<std::vector<int64_t>>()};
  if (all(std::mem_fn(&json::is_number))) return {name, value.get<std::vector<float>>()};
  if (all(std::mem_fn(&json::is_string))) return {name, value.get<std::vector<std::string>>()};
  place.fail("a list holds either numbers or strings");
}

std::vector<Entry> read_list(const json& list, GraftPartKind kind, const Place& place);

// A bare name is of the given kind. An object says its own, by the key that holds the name.
Entry read_entry(const json& value, GraftPartKind kind, const Place& place) {
  if (value.is_string()) return {place, kind, value.get<std::string>()};

  std::vector<Entry> readings;
  for (const auto& list : list_keys)
    if (const char* key = kind_name(list.second); value.contains(key))
      readings.push_back({place, list.second, value[key].get<std::string>()});
  if (value.contains("repeat"))
    readings.push_back(
        {.place = place, .repeat = read_list(value["repeat"], GRAFT_PART_PASS, place / "repeat")});
  if (readings.size() != 1)
    place.fail(R"(an entry has exactly one of "pass", "repeat", "frontend", "op" and "executor")");

  Entry& entry = readings.front();
  if (value.contains("options")) {
    if (entry.is_repeat()) (place / "options").fail("a repeat has no options; its passes do");
    for (const auto& [name, option] : value["options"].items())
      entry.options.set(read_option(name, option, place / "options" / name));
  }
  return std::move(entry);
}

std::vector<Entry> read_list(const json& list, GraftPartKind kind, const Place& place) {
  std::vector<Entry> entries;
  entries.reserve(list.size());
  for (const json& value : list) entries.push_back(read_entry(value, kind, place / entries.size()));
  return entries;
}

Insertion read_insertion(const json& value, const Place& place) {
  const bool is_before = value.contains("before");
  if (is_before && value.contains("after")) place.fail(R"(give "before" or "after", not both)");
  return {read_entry(value, GRAFT_PART_PASS, place),
          value.value(is_before ? "before" : "after", ""), is_before};
}

Edits read_edits(const json& document, const Place& root) {
  Edits edits;
  for (const json& value : document.value("insert", json::array()))
    edits.insertions.push_back(read_insertion(value, root / "insert" / edits.insertions.size()));

  const json replacements = document.value("replace", json::object());
  for (const auto& [target, value] : replacements.items()) {
    const Place place = root / "replace" / target;
    const Entry entry = read_entry(value, GRAFT_PART_PASS, place);
    edits.substitutions.push_back(
        {place, target, entry, value.is_object() ? std::optional(entry.kind) : std::nullopt});
  }

  size_t index = 0;
  for (const json& target : document.value("remove", json::array()))
    edits.substitutions.push_back({root / "remove" / index++, target.get<std::string>()});
  return edits;
}

fs::path locate(const std::string& name, const fs::path& base) {
  if (is_pipeline_path(name)) {
    const fs::path file = base / name;
    std::error_code unreadable;
    require(fs::exists(file, unreadable), "no pipeline file \"", file.string(), '"');
    return file;
  }
  std::vector<std::string> shipped;
  for (const auto& [stem, file] : files_by_stem(shipped_configs_dir(), ".json")) {
    if (stem == name) return file;
    if (!stem.ends_with(".schema")) shipped.push_back(stem);
  }
  fail("no pipeline \"", name, "\" in ", shipped_configs_dir().string(), suggest(name, shipped));
}

// `heirs` are the files that led here through "extends".
Description read_file(const fs::path& file, std::vector<std::string> heirs,
                      std::vector<fs::path>* files) {
  if (files) files->push_back(file);
  const json document = read_pipeline_json(file);
  const Place root{file.string()};
  heirs.push_back(file.string());

  Description description;
  if (document.contains("extends")) {
    const Place place = root / "extends";
    const fs::path parent = place.blame(
        [&] { return locate(document["extends"].get<std::string>(), file.parent_path()); });
    for (const std::string& heir : heirs)
      if (fs::equivalent(heir, parent))
        place.fail("a cycle: ", join(heirs, " extends "), " extends ", parent.string());
    description = read_file(parent, heirs, files);
  }

  auto next = description.plugin_paths.begin();  // Before the inherited ones.
  for (const json& folder : document.value("plugin_paths", json::array()))
    next =
        description.plugin_paths.insert(next, file.parent_path() / folder.get<std::string>()) + 1;

  for (const auto& [key, kind] : list_keys)
    if (document.contains(key))
      description.lists[kind] = read_list(document[key], kind, root / key);
  apply_edits(read_edits(document, root), description.lists);
  return description;
}

}  // namespace

bool is_pipeline_path(std::string_view name) {
  return name.find_first_of("/.") != std::string_view::npos;
}

Description read_description(const std::string& name, std::vector<fs::path>* files) {
  return read_file(locate(name, {}), {}, files);
}

}  // namespace graft
