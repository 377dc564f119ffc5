#pragma once

#include <graft/plugins.h>

#include "loader/loader.h"

namespace graft {

// Loads each library and describes its parts, sorted by kind and name.
PluginListing list_libraries(const std::map<std::string, std::filesystem::path>& files);

}  // namespace graft
