#include "loader/loader.h"

#include <graft/error.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "loader/installation.h"
#include "messages/suggest.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

std::string hint_among(const std::vector<RegisteredPart>& parts, const std::string& name,
                       GraftPartKind kind) {
  std::vector<std::string> names;
  for (const RegisteredPart& part : parts) {
    if (part.name() == name)
      return cat("; its \"", name, "\" is of the kind \"", kind_name(part.head().kind), '"');
    if (part.head().kind == kind) names.emplace_back(part.name());
  }
  return suggest(name, names);
}

// Such a back end comes with a pipeline of its own name, which lists it.
bool is_optional_back_end(const std::string& stem) {
  std::ostringstream pipeline;
  pipeline << std::ifstream(shipped_configs_dir() / (stem + ".json")).rdbuf();
  return pipeline.view().contains(cat('"', stem, '"'));
}

}  // namespace

Loader::Loader(std::vector<fs::path> folders) {
  if (const char* variable = std::getenv("GRAFT_PLUGIN_PATH")) {
    std::istringstream list(variable);
    for (std::string folder; std::getline(list, folder, ':');) folders.emplace_back(folder);
  }
  folders.push_back(shipped_plugins_dir());
  // In PATH an empty entry means the current directory; here it means nothing.
  for (const fs::path& folder : folders)
    if (!folder.empty()) folders_.push_back(fs::absolute(folder));
}

std::vector<std::shared_ptr<const Library>> Loader::loaded() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<const Library>> libraries;
  libraries.reserve(loaded_.size());
  for (const auto& [stem, library] : loaded_) libraries.push_back(library);
  return libraries;
}

std::map<std::string, fs::path> Loader::library_files() const {
  std::map<std::string, fs::path> files;
  for (const fs::path& folder : folders_) files.merge(files_by_stem(folder, ".so"));
  return files;
}

std::string Loader::no_plugins_message() const {
  return cat("found no plugins in ", searched(),
             "; Graft reads and runs nothing without them. Name their folder with --plugins or "
             "GRAFT_PLUGIN_PATH");
}

std::shared_ptr<const RegisteredPart> Loader::find(const std::string& name, GraftPartKind kind) {
  require(is_part_name(name), '"', name,
          "\" is no part's name, which has only letters, digits, '-', '_' and '.'; a library's "
          "folder goes in \"plugin_paths\"");
  const auto library = library_for(name, kind);

  for (const RegisteredPart& part : library->parts())
    if (part.name() == name && part.head().kind == kind) return {library, &part};
  fail("no ", kind_name(kind), " \"", name, "\" in ", library->path().string(),
       hint_among(library->parts(), name, kind));
}

std::shared_ptr<const Library> Loader::library_for(const std::string& name, GraftPartKind kind) {
  const std::string stem = library_name_of(name);
  const std::scoped_lock lock(mutex_);
  if (const auto found = loaded_.find(stem); found != loaded_.end()) return found->second;

  const std::string filename = stem + ".so";
  for (const fs::path& folder : folders_) {
    const fs::path file = folder.filename() == filename ? folder : folder / filename;
    if (std::error_code unreadable; fs::is_regular_file(file, unreadable))
      return loaded_[stem] = std::make_shared<const Library>(file);
  }

  std::vector<std::string> stems;
  for (const auto& file : library_files()) stems.push_back(file.first);
  require(!stems.empty(), no_plugins_message());
  fail("no ", kind_name(kind), " \"", name, "\": ", filename, " is not in ", searched(),
       is_optional_back_end(stem)
           ? cat("; this installation of Graft lacks that back end, and docs/", stem,
                 ".md says how to build it")
           : suggest(stem, stems));
}

std::string Loader::searched() const {
  return join(std::vector<std::string>(folders_.begin(), folders_.end()), " or ");
}

bool is_part_name(std::string_view name) {
  return !name.empty() && name.front() != '.' && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) || c == '-' || c == '_' || c == '.';
  });
}

std::map<std::string, fs::path> files_by_stem(const fs::path& folder, std::string_view extension) {
  std::map<std::string, fs::path> files;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder, unreadable))
    if (entry.path().extension() == extension && entry.is_regular_file(unreadable))
      files.emplace(entry.path().stem(), entry.path());
  return files;
}

}  // namespace graft
