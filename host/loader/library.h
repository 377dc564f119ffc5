// One loaded plugin.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "loader/code.h"
#include "loader/registered_part.h"

struct GraftRegistry {
  std::vector<graft::RegisteredPart> parts;
};

namespace graft {

class Library {
 public:
  explicit Library(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  size_t edition() const { return code_->edition; }
  const std::vector<RegisteredPart>& parts() const { return registry_.parts; }

 private:
  std::filesystem::path path_;
  std::shared_ptr<const Code> code_;
  GraftRegistry registry_;  // After code_, so that the parts are destroyed first.
};

}  // namespace graft
