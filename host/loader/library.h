// One loaded plugin.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "loader/registered_part.h"

struct GraftRegistry {
  std::vector<graft::RegisteredPart> parts;
};

namespace graft {

class Library {
 public:
  explicit Library(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  const std::vector<RegisteredPart>& parts() const { return registry_.parts; }

 private:
  std::filesystem::path path_;
  std::shared_ptr<void> code_;
  GraftRegistry registry_;  // After code_, so that the parts are destroyed first.
};

}  // namespace graft
