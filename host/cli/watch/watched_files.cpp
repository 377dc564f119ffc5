#include "watched_files.h"

#include <graft/error.h>
#include <sys/stat.h>

#include <iomanip>
#include <istream>
#include <ostream>
#include <set>
#include <utility>

namespace graft::cli {
namespace {

namespace fs = std::filesystem;

// Empty for a missing file.
std::string stamp_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "";
  return cat(status.st_ino, ' ', status.st_size, ' ', status.st_ctim.tv_sec, '.',
             status.st_ctim.tv_nsec);
}

bool is_source(const fs::path& path) {
  static const std::set<std::string> endings{".c",  ".cc",  ".cpp", ".cxx",   ".h",
                                             ".hh", ".hpp", ".inc", ".cmake", ".cl"};
  return endings.contains(path.extension()) || path.filename() == "CMakeLists.txt" ||
         path.filename() == "Makefile";
}

}  // namespace

WatchedFiles::Paths WatchedFiles::take_changes(const Paths& files) {
  for (const fs::path& file : files) stamps_.try_emplace(file);
  Paths changed;
  for (auto& [file, stamp] : stamps_)
    if (const std::string old = std::exchange(stamp, stamp_of(file)); old != stamp)
      changed.push_back(file);
  return changed;
}

void WatchedFiles::add(const Paths& files) {
  for (const fs::path& file : files) stamps_.try_emplace(file, stamp_of(file));
}

std::ostream& operator<<(std::ostream& out, const WatchedFiles& files) {
  out << files.stamps_.size();
  for (const auto& [file, stamp] : files.stamps_) out << file << std::quoted(stamp);
  return out;
}

std::istream& operator>>(std::istream& in, WatchedFiles& files) {
  size_t count = 0;
  in >> count;
  for (fs::path file; count > 0 && in >> file; --count) in >> std::quoted(files.stamps_[file]);
  return in;
}

WatchedFiles::Paths sources_in(const fs::path& folder) {
  WatchedFiles::Paths sources;
  std::error_code vanished;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                              vanished);
       entry != fs::recursive_directory_iterator(); entry.increment(vanished)) {
    const fs::path& path = entry->path();
    if (path.filename().string().starts_with('.') ||
        (entry->is_directory(vanished) && exists(path / "CMakeCache.txt", vanished))) {
      entry.disable_recursion_pending();
    } else if (is_source(path)) {
      sources.push_back(path);
    }
  }
  return sources;
}

}  // namespace graft::cli
