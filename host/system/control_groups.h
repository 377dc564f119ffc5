// Where Linux keeps the limits of a container.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace graft {

struct ControlGroup {
  std::filesystem::path folder;  // It need not exist.
  bool is_version_2;
};

// The process's groups for a controller such as "cpu", and all above them. `root` is the folder
// that holds proc/ and sys/.
std::vector<ControlGroup> control_groups(const std::string& controller,
                                         const std::filesystem::path& root);

}  // namespace graft
