// What a pipeline file says, before any plugin is loaded.
#pragma once

#include <graft/attribute.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "pipeline/place.h"

namespace graft {

// An item of one of the four lists: a part or, when `name` is empty, a repeat.
struct Entry {
  Place place;
  GraftPartKind kind = GRAFT_PART_PASS;
  std::string name;
  Attributes options;  // Only those written out, typed as JSON has them.
  std::vector<Entry> repeat;

  bool is_repeat() const { return name.empty(); }
};

using Lists = std::map<GraftPartKind, std::vector<Entry>>;

struct Description {
  std::vector<std::filesystem::path> plugin_paths;
  Lists lists;
};

// A bare word is a shipped pipeline, so that no stray file can stand in for one.
bool is_pipeline_path(std::string_view name);

// `name` is a path, or the name of a shipped pipeline. Follows "extends", and makes the edits.
// Appends each file to `files` before it reads it.
Description read_description(const std::string& name,
                             std::vector<std::filesystem::path>* files = nullptr);

}  // namespace graft
