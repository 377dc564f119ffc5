#include "runtime/cpu_quota.h"

#include <algorithm>
#include <fstream>
#include <vector>

#include "system/control_groups.h"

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
  for (const auto& [folder, is_version_2] : control_groups("cpu", root))
    if (const auto quota = quota_in(folder, is_version_2)) quotas.push_back(*quota);
  if (quotas.empty()) return std::nullopt;
  return std::ranges::min(quotas);
}

}  // namespace graft
