#include "runtime/cpu_quota.h"

#include <algorithm>
#include <fstream>
#include <vector>

namespace graft {
namespace {

namespace fs = std::filesystem;

// "max", -1 and a missing file all mean that there is no limit.
std::optional<size_t> quota_in(const fs::path& group, bool is_version_2) {
  int64_t time = 0;
  int64_t period = 0;
  if (is_version_2) {
    std::ifstream(group / "cpu.max") >> time >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> time;
    if (time > 0) std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (time <= 0 || period <= 0) return std::nullopt;
  return (time - 1) / period + 1;
}

}  // namespace

std::optional<size_t> cpu_quota(const fs::path& root) {
  std::vector<size_t> quotas;
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is "4:cpu,cpuacct:/path" in version 1, and "0::/path" in version 2.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    const fs::path mount = root / (is_version_2 ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    // A container may have its own group mounted as the top one, where this walk ends.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_in(mount / group, is_version_2)) quotas.push_back(*quota);
      if (group.empty()) break;
    }
  }
  if (quotas.empty()) return std::nullopt;
  return std::ranges::min(quotas);
}

}  // namespace graft
