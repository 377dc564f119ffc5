// What is installed: the parts that a pipeline can name, and the SDK to build more.
#pragma once

#include <graft/session.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft {

struct PartReport {
  std::string kind, name, summary;
  std::filesystem::path library;
  std::vector<std::pair<std::string, std::string>> options;  // The name, and the default as text.
  std::vector<std::string> needs, establishes, destroys, ops;
};

struct PluginListing {
  std::vector<PartReport> parts;
  std::vector<std::string> problems;  // Such as a library that does not load.
};

// Loads every library that a session with these options could find.
PluginListing list_plugins(const SessionOptions& options);

// The folder for -Dgraft_DIR.
std::filesystem::path cmake_dir();

std::string_view version();

}  // namespace graft
