// The share of the processor that a container is given.
#pragma once

#include <filesystem>
#include <optional>

namespace graft {

// In cores, rounded up: the tightest limit on the process's control group or any above it. `root`
// is the folder that holds proc/ and sys/.
std::optional<size_t> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace graft
