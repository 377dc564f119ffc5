#include "loader/library.h"

#include <dlfcn.h>
#include <elf.h>
#include <graft/error.h>

#include <boost/dll/shared_library.hpp>
#include <cstring>
#include <fstream>

#include "host_table.h"
#include "loader/loader.h"

namespace graft {
namespace {

namespace dll = boost::dll;

// dlopen maps a file without checking its length, and dies of SIGBUS on one that is cut short.
bool is_truncated(const std::filesystem::path& path) {
  Elf64_Ehdr header{};
  std::ifstream file(path, std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(&header), sizeof(header))) return false;
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
    return false;
  // Linkers put the section headers last.
  return file_size(path) < header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize;
}

std::shared_ptr<dll::shared_library> open_library(const std::filesystem::path& path) {
  require(!is_truncated(path), "cannot load ", path.string(), ": the file is truncated");
  auto library = std::make_shared<dll::shared_library>();
  std::error_code error;
  // Bound lazily, a missing symbol would kill the process at its first call.
  library->load(path, dll::load_mode::rtld_now | dll::load_mode::rtld_local, error);
  if (error) {
    const char* reason = dlerror();
    fail("cannot load ", reason ? reason : path.string());
  }
  return library;
}

const GraftPlugin& entry_point(const dll::shared_library& library, const std::string& path) {
  require(library.has("graft_plugin"), path,
          " is not a Graft plugin: it does not export graft_plugin, which GRAFT_PLUGIN defines");
  const GraftPlugin* plugin = library.get<const GraftPlugin*()>("graft_plugin")();
  require(plugin != nullptr, path, " is not a Graft plugin: its graft_plugin returned null");
  require(plugin->abi_major == GRAFT_ABI_MAJOR && plugin->abi_minor <= GRAFT_ABI_MINOR, path,
          " was built for plugin ABI ", plugin->abi_major, '.', plugin->abi_minor,
          ", and this host has ABI ", GRAFT_ABI_MAJOR, '.', GRAFT_ABI_MINOR,
          "; rebuild it against this host's SDK");
  require(plugin->load != nullptr, path, " is not a Graft plugin: it has no load function");
  return *plugin;
}

}  // namespace

Library::Library(std::filesystem::path path) : path_(std::move(path)) {
  const auto library = open_library(path_);
  code_ = library;
  const GraftHost& host = host_table();
  if (entry_point(*library, path_.string()).load(&host, &registry_) != GRAFT_OK)
    fail(path_.string(), " failed to load: ", host.last_error());
}

void add_part(GraftRegistry* registry, const GraftPart* part) {
  require(part != nullptr, "a part's table is null");
  RegisteredPart added(*part);
  for (const RegisteredPart& other : registry->parts)
    require(other.name() != added.name() || other.head().kind != part->kind, "it adds ",
            kind_name(part->kind), " \"", added.name(), "\" twice");
  registry->parts.push_back(std::move(added));
}

}  // namespace graft
