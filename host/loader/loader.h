// Finds parts by name, and loads only the libraries that hold them.
#pragma once

#include <graft/abi.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace graft {

// A part's table, as long as the host's own: entries that the plugin predates are null. It keeps
// the part and its library alive.
template <class Table>
using Part = std::shared_ptr<const Table>;

class Loader {
 public:
  explicit Loader(std::vector<std::filesystem::path> folders);

  // For GraftFrontend, GraftOps, GraftPass, GraftLayout and GraftExecutor.
  template <class Table>
  Part<Table> find(const std::string& name);
};

// GraftHost.add_part
void add_part(GraftRegistry* registry, const GraftPart* part);

}  // namespace graft
