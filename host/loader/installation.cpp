#include "loader/installation.h"

#include <graft/plugins.h>

#include <boost/dll/runtime_symbol_info.hpp>

namespace graft {
namespace {

const std::filesystem::path& library_dir() {
  static const auto folder =
      std::filesystem::weakly_canonical(boost::dll::this_line_location()).parent_path();
  return folder;
}

}  // namespace

std::filesystem::path shipped_plugins_dir() { return library_dir() / "graft" / "plugins"; }
std::filesystem::path shipped_configs_dir() { return library_dir() / "graft" / "configs"; }
std::filesystem::path shipped_templates_dir() { return library_dir() / "graft" / "templates"; }
std::filesystem::path cmake_dir() { return library_dir() / "cmake" / "graft"; }
std::string_view version() { return GRAFT_VERSION; }

}  // namespace graft
