#include "system/control_groups.h"

#include <fstream>

namespace graft {

namespace fs = std::filesystem;

std::vector<ControlGroup> control_groups(const std::string& controller, const fs::path& root) {
  std::vector<ControlGroup> groups;
  std::ifstream lines(root / "proc/self/cgroup");
  // A line is "4:cpu,cpuacct:/path" in version 1, and "0::/path" in version 2.
  for (std::string number, controllers, path; std::getline(lines, number, ':') &&
                                              std::getline(lines, controllers, ':') &&
                                              std::getline(lines, path);) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && !(',' + controllers + ',').contains(',' + controller + ',')) continue;
    const fs::path mount = root / "sys/fs/cgroup" / (is_version_2 ? "" : controller);
    // A container may have its own group mounted as the top one, where this walk ends.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      groups.push_back({mount / group, is_version_2});
      if (group.empty()) break;
    }
  }
  return groups;
}

}  // namespace graft
