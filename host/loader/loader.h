// Finds parts by name, and loads only the libraries that hold them.
#pragma once

#include <graft/abi.h>

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "loader/library.h"

namespace graft {

// A part's table, as long as the host's own: entries that the plugin predates are null. It keeps
// the part and its library alive.
template <class Table>
using Part = std::shared_ptr<const Table>;

class Loader {
 public:
  // Searches `folders`, then those in GRAFT_PLUGIN_PATH, then the installation. A library's file
  // may stand for a folder that holds nothing else.
  explicit Loader(std::vector<std::filesystem::path> folders);

  // For GraftFrontend, GraftOps, GraftPass, GraftLayout and GraftExecutor.
  template <class Table>
  Part<Table> find(const std::string& name) {
    const auto part = find(name, kind_of<Table>);
    return {part, part->template as<Table>()};
  }

  // Of the library that holds the part: see Code::edition.
  size_t edition_of(const std::string& name, GraftPartKind kind) {
    return library_for(name, kind)->edition();
  }

  std::vector<std::shared_ptr<const Library>> loaded();

  // The libraries in reach, by name. Of two with one name, that in the earlier folder.
  std::map<std::string, std::filesystem::path> library_files() const;

  // The message for when there are none.
  std::string no_plugins_message() const;

 private:
  std::shared_ptr<const RegisteredPart> find(const std::string& name, GraftPartKind kind);
  std::shared_ptr<const Library> library_for(const std::string& name, GraftPartKind kind);
  std::string searched() const;

  std::vector<std::filesystem::path> folders_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Library>> loaded_;
};

// It has no separators, so that it cannot reach outside the search path.
bool is_part_name(std::string_view name);

// Part "merge" lives in merge.so, and part "acme.fuse" in acme.so.
inline std::string library_name_of(std::string_view part) {
  return std::string(part.substr(0, part.find('.')));
}

// The files in `folder` that end in `extension`, by their names without it.
std::map<std::string, std::filesystem::path> files_by_stem(const std::filesystem::path& folder,
                                                           std::string_view extension);

// GraftHost.add_part
void add_part(GraftRegistry* registry, const GraftPart* part);

}  // namespace graft
