// A pipeline file, resolved: every part is loaded, and the options and the order are checked.
#pragma once

#include <graft/attribute.h>

#include "loader/loader.h"
#include "pipeline/place.h"

namespace graft {

template <class Table>
struct Configured {
  Part<Table> part;
  Attributes options;  // All of them: the file's, over the part's defaults.
  Place place;
};

// One pass or, when `pass.part` is null, a list that repeats until it changes nothing.
struct PassEntry {
  Configured<GraftPass> pass;
  std::vector<PassEntry> repeat;
};

struct Description;

struct Pipeline {
  std::shared_ptr<Loader> loader;
  std::vector<Part<GraftFrontend>> frontends;
  std::vector<Part<GraftOps>> ops;
  std::vector<PassEntry> passes;
  std::vector<Configured<GraftExecutor>> executors;
  std::vector<Part<GraftLayout>> layouts;  // Those that the executors name.
};

// `name` is a path, or the name of a shipped pipeline.
Pipeline load_pipeline(const std::string& name,
                       const std::vector<std::filesystem::path>& plugin_folders);
Pipeline load_pipeline(Description description,
                       const std::vector<std::filesystem::path>& plugin_folders);

}  // namespace graft
