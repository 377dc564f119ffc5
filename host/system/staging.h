// Files that appear whole or not at all.
#pragma once

#include <optional>
#include <vector>

#include "system/temporary_folder.h"

namespace graft {

// A hidden folder beside the target, in which it and its companions are written.
class Staging {
 public:
  explicit Staging(std::filesystem::path target);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  const std::filesystem::path& folder() const { return folder_->path(); }

  // Moves the other files beside the target, and then `main` onto it. Lists them, the target first.
  std::vector<std::filesystem::path> commit(const std::filesystem::path& main) const;

  // For a process that is about to end: removes the folders of all threads, and stops those threads
  // at their next use of a Staging. A commit that has begun is finished first.
  static void abandon_all();

 private:
  std::filesystem::path target_;
  std::optional<TemporaryFolder> folder_;  // Made and removed under a lock.
};

}  // namespace graft
