// Graft's own files. They lie beside libgraft.so, so an installation can be moved.
#pragma once

#include <filesystem>

namespace graft {

std::filesystem::path shipped_plugins_dir();
std::filesystem::path shipped_configs_dir();
std::filesystem::path shipped_templates_dir();

}  // namespace graft
