// A library's code in memory, safe from what later happens to its file.
#pragma once

#include <graft/abi.h>

#include <filesystem>
#include <memory>

namespace graft {

struct Code {
  const GraftPlugin* plugin = nullptr;
  // Tells the builds of one library apart. It is 0 for a shipped one that has not changed.
  size_t edition = 0;
};

inline size_t edition_of(std::string_view library) {
  return std::hash<std::string_view>()(library) | 1;
}

// The code that the file holds now, though an earlier build be loaded still. A shipped library is
// loaded in place until it changes. Any other is loaded from a private copy, because overwriting a
// mapped library crashes, and because the same path would give the old code again.
std::shared_ptr<const Code> load_code(const std::filesystem::path& path);

}  // namespace graft
