#include <graft/plugins.h>

#include <set>

#include "commands.h"
#include "files.h"
#include "loader/installation.h"
#include "loader/loader.h"

namespace graft::cli {
namespace {

namespace fs = std::filesystem;

void check_name(const std::string& name) {
  static const std::set<std::string> cmake_targets{"all",     "clean",   "help",
                                                   "install", "package", "test"};
  const std::string library = library_name_of(name);
  if (!is_part_name(name) || name.starts_with('-'))
    throw UsageError(cat('"', name, "\" is no name for a part, such as acme or acme.fuse-norms"));
  if (cmake_targets.contains(library))
    throw UsageError(cat("CMake reserves the name \"", library, "\"; choose another"));
  if (exists(shipped_plugins_dir() / (library + ".so")))
    throw UsageError(cat(library, ".so would hide a plugin of Graft's; try \"acme.", name, '"'));
}

std::string filled_in(std::string text, const std::map<std::string, std::string>& values) {
  for (const auto& [key, value] : values)
    for (size_t at = text.find(key); at != std::string::npos; at = text.find(key, at))
      text.replace(at, key.size(), value);
  return text;
}

}  // namespace

ProjectReport new_project(const std::string& kind, const std::string& name,
                          const fs::path& folder) {
  check_name(name);
  const std::string library = library_name_of(name);
  const std::map<std::string, std::string> values{
      {"@PART@", name}, {"@LIBRARY@", library}, {"@VERSION@", std::string(version())}};

  ProjectReport report{folder.empty() ? fs::path(library) : folder};
  std::map<fs::path, std::string> files;
  for (const auto& source : fs::directory_iterator(shipped_templates_dir() / kind)) {
    const fs::path file = report.folder / source.path().filename();
    require(!exists(file), file.string(), " exists already; give another --dir");
    files[file] = filled_in(read_file(source.path()), values);
  }
  make_folder(report.folder);
  for (const auto& [file, text] : files) {
    write_file(file, {text});
    report.files.push_back(file);
  }
  return report;
}

}  // namespace graft::cli
