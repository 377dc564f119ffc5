#include "loader/code.h"

#include <dlfcn.h>
#include <elf.h>
#include <graft/error.h>
#include <sys/mman.h>
#include <unistd.h>

#include <boost/dll/shared_library.hpp>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>

#include "loader/installation.h"
#include "system/mapped_files.h"

namespace graft {
namespace {

namespace dll = boost::dll;
namespace fs = std::filesystem;

template <class Record>
bool read_at(std::istream& file, uint64_t offset, Record& record) {
  file.seekg(static_cast<std::streamoff>(offset));
  return file.read(reinterpret_cast<char*>(&record), sizeof(record)).good();
}

// dlopen maps a file without checking it, and crashes on one that is cut short or only begun.
void require_whole(std::istream&& file, const fs::path& path) {
  Elf64_Ehdr header{};
  if (!read_at(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_shnum == 0)
    return;
  // Linkers put the section headers last.
  Elf64_Shdr last{};
  const uint64_t offset = header.e_shoff + (header.e_shnum - uint64_t{1}) * header.e_shentsize;
  require(read_at(file, offset, last) && last.sh_type != SHT_NULL, "cannot load ", path.string(),
          ": the file is truncated or half-written");
}

std::string contents_of(const fs::path& path) {
  const FileStamp stamp(path);
  std::ifstream file(path, std::ios::binary);
  require(file.good(), "cannot load ", path.string(), ": ", std::strerror(errno));
  std::ostringstream bytes;
  bytes << file.rdbuf();
  require(stamp.is_current(), "cannot load ", path.string(), ": the file is being written");
  return std::move(bytes).str();
}

struct MemoryFile {
  explicit MemoryFile(const fs::path& name) : descriptor(memfd_create(name.c_str(), MFD_CLOEXEC)) {
    require(descriptor >= 0, "cannot copy ", name.string(), ": ", std::strerror(errno));
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor); }

  // With the process's number, so that a debugger finds it too.
  fs::path path() const { return fs::canonical("/proc/self/fd") / cat(descriptor); }

  int descriptor;
};

// The loader knows a library by the spelling of its path, so each number spells it differently.
fs::path respelled(const fs::path& path, uint64_t number) {
  std::string text = path.parent_path().string();
  for (; number > 0; number /= 2) text += number % 2 == 0 ? "/." : "//.";
  return cat(text, '/', path.filename().string());
}

class OpenCode : public Code {
 public:
  explicit OpenCode(const fs::path& path) {
    require_whole(std::ifstream(path, std::ios::binary), path);
    open(path, path);
  }

  // `number` is one that no other copy has had.
  OpenCode(const fs::path& path, const std::string& bytes, uint64_t number) {
    require_whole(std::istringstream(bytes), path);
    if (!bytes.contains("$ORIGIN") && !bytes.contains("${ORIGIN}")) {
      open_copy(respelled(copy_.emplace(path.filename()).path(), number), bytes, path);
    } else if (access(path.parent_path().c_str(), W_OK) == 0) {
      // It looks for its dependencies from its own folder, so the copy lies there for a moment.
      const fs::path copy =
          path.parent_path() / cat('.', path.filename().string(), '.', getpid(), '.', number);
      const std::unique_ptr<const char, int (*)(const char*)> remover(copy.c_str(), unlink);
      open_copy(copy, bytes, path);
    } else {
      open(respelled(path, number), path);  // In a folder that this user does not build into.
    }
  }

 private:
  void open_copy(const fs::path& copy, const std::string& bytes, const fs::path& original) {
    require((std::ofstream(copy, std::ios::binary) << bytes << std::flush).good(), "cannot copy ",
            original.string(), ": ", std::strerror(errno));
    open(copy, original);
  }

  void open(const fs::path& file, const fs::path& original) {
    const std::string name = original.string();
    std::error_code error;
    // Bound lazily, a missing symbol would kill the process at its first call.
    library_.load(file, dll::load_mode::rtld_now | dll::load_mode::rtld_local, error);
    if (error) {
      const char* message = dlerror();
      std::string_view reason = message ? message : "it is no library";
      if (const std::string prefix = file.string() + ": "; reason.starts_with(prefix))
        reason.remove_prefix(prefix.size());
      fail("cannot load ", name, ": ", reason);
    }
    require(library_.has("graft_plugin"), name,
            " is not a Graft plugin: it does not export graft_plugin, which GRAFT_PLUGIN defines");
    plugin = library_.get<const GraftPlugin*()>("graft_plugin")();
    require(plugin != nullptr, name, " is not a Graft plugin: its graft_plugin returned null");
    require(plugin->abi_major == GRAFT_ABI_MAJOR && plugin->abi_minor <= GRAFT_ABI_MINOR, name,
            " was built for plugin ABI ", plugin->abi_major, '.', plugin->abi_minor,
            ", and this host has ABI ", GRAFT_ABI_MAJOR, '.', GRAFT_ABI_MINOR,
            "; rebuild it against this host's SDK");
    require(plugin->load != nullptr, name, " is not a Graft plugin: it has no load function");
  }

  std::optional<MemoryFile> copy_;
  dll::shared_library library_;
};

class Editions {
 public:
  // As this process first saw it.
  bool is_unchanged(const fs::path& path) {
    const FileStamp stamp(path);
    const std::lock_guard lock(mutex_);
    return first_stamps_.try_emplace(path, stamp).first->second == stamp;
  }

  // Models share a copy, or each would leave one behind of a library that cannot be unloaded.
  std::shared_ptr<const Code> copy_of(const fs::path& path) {
    const std::string bytes = contents_of(path);
    const size_t edition = edition_of(bytes);
    const std::lock_guard lock(mutex_);
    std::erase_if(newest_,
                  [](const auto& entry) { return access(entry.first.c_str(), F_OK) != 0; });
    if (const auto found = newest_.find(path);
        found != newest_.end() && found->second->edition == edition)
      return found->second;
    const auto code = std::make_shared<OpenCode>(path, bytes, ++copy_count_);
    code->edition = edition;
    return newest_[path] = code;
  }

 private:
  std::mutex mutex_;
  std::map<fs::path, FileStamp> first_stamps_;
  std::map<fs::path, std::shared_ptr<const Code>> newest_;
  uint64_t copy_count_ = 0;
};

}  // namespace

std::shared_ptr<const Code> load_code(const fs::path& path) {
  static Editions& editions = *new Editions;  // Other threads may load while the process exits.
  static const fs::path shipped = shipped_plugins_dir();
  if (path.parent_path() == shipped && editions.is_unchanged(path))
    return std::make_shared<const OpenCode>(path);
  return editions.copy_of(path);
}

}  // namespace graft
