#include "system/system_memory.h"

#include <sys/sysinfo.h>

#include <fstream>
#include <sstream>

#include "system/control_groups.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

// From a line such as "MemAvailable: 1234 kB" or "anon 1234".
std::optional<int64_t> entry_in(const fs::path& file, std::string_view key) {
  std::ifstream lines(file);
  for (std::string name, rest; lines >> name && std::getline(lines, rest);) {
    if (name != key) continue;
    int64_t number = 0;
    std::istringstream(rest) >> number;
    return rest.ends_with("kB") ? number * 1024 : number;
  }
  return std::nullopt;
}

int64_t own(std::string_view key) { return entry_in("/proc/self/status", key).value_or(0); }

// Cached files do not count, since the system drops them first.
std::optional<int64_t> left_in(const ControlGroup& group) {
  int64_t limit = 0;  // "max" and a missing file both mean that there is none.
  std::ifstream(group.folder / (group.is_version_2 ? "memory.max" : "memory.limit_in_bytes")) >>
      limit;
  if (limit <= 0) return std::nullopt;
  return limit - entry_in(group.folder / "memory.stat", group.is_version_2 ? "anon" : "total_rss")
                     .value_or(0);
}

}  // namespace

std::optional<int64_t> available_memory(const fs::path& root) {
  std::optional<int64_t> least = entry_in(root / "proc/meminfo", "MemAvailable:");
  if (least) *least += entry_in(root / "proc/meminfo", "SwapFree:").value_or(0);
  for (const ControlGroup& group : control_groups("memory", root))
    if (const auto left = left_in(group); left && (!least || *left < *least)) least = left;
  return least;
}

size_t installed_memory() {
  static const size_t bytes = [] {
    struct sysinfo system{};
    return sysinfo(&system) == 0 ? (system.totalram + system.totalswap) * system.mem_unit
                                 : SIZE_MAX;
  }();
  return bytes;
}

int64_t filled_memory() { return own("RssAnon:") + own("VmSwap:"); }
int64_t peak_memory() { return own("VmHWM:"); }

}  // namespace graft
