// Files that are looked at again and again for changes.
#pragma once

#include <filesystem>
#include <iosfwd>
#include <map>
#include <string>
#include <vector>

namespace graft::cli {

class WatchedFiles {
 public:
  using Paths = std::vector<std::filesystem::path>;

  // Those that have appeared, changed or gone since the last call, of `files` and of all that were
  // given before.
  Paths take_changes(const Paths& files);
  // Watches these too, from how they are now.
  void add(const Paths& files);

  friend std::ostream& operator<<(std::ostream& out, const WatchedFiles& files);
  friend std::istream& operator>>(std::istream& in, WatchedFiles& files);

 private:
  std::map<std::filesystem::path, std::string> stamps_;
};

// Sources and build scripts at any depth, except in hidden folders and CMake's build trees.
WatchedFiles::Paths sources_in(const std::filesystem::path& folder);

}  // namespace graft::cli
