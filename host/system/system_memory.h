// What the system says about memory, in bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>

namespace graft {

// What the process could still fill before it is killed: the least that the machine and each of its
// control groups have left. `root` is the folder that holds proc/ and sys/.
std::optional<int64_t> available_memory(const std::filesystem::path& root = "/");

// All that the machine has, swap included.
size_t installed_memory();

// What the process has filled, without files.
int64_t filled_memory();

// The most that has been resident. Unlike getrusage's, it leaves out the time before exec.
int64_t peak_memory();

}  // namespace graft
