#pragma once

#include <graft/error.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>

namespace graft {

// A new folder that only this user can enter. It goes with this object, and so do its contents.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::filesystem::path& parent = usual_parent()) {
    std::string pattern = parent / ".graft-XXXXXX";
    if (!mkdtemp(pattern.data())) fail("cannot write in ", parent.string(), ": ", strerror(errno));
    path_ = pattern;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  static std::filesystem::path usual_parent() {
    std::error_code problem;
    std::filesystem::path folder = std::filesystem::temp_directory_path(problem);
    require(!problem, "no folder for temporary files: ", problem.message(), "; set TMPDIR to one");
    return folder;
  }

  std::filesystem::path path_;
};

}  // namespace graft
