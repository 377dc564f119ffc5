#include "files.h"

#include <graft/error.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "system/staging.h"

namespace graft::cli {

std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string contents;
  std::array<char, 1 << 16> block{};
  while (file.read(block.data(), block.size()) || file.gcount() > 0)
    contents.append(block.data(), file.gcount());
  if (!file.eof()) fail("cannot read ", path.string(), ": ", std::strerror(errno));
  return contents;
}

void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
  const auto write_to = [&](const std::filesystem::path& place) {
    std::ofstream file(place, std::ios::binary);
    for (const std::string_view part : parts) file << part;
    file.close();
    if (!file) fail("cannot write ", path.string(), ": ", std::strerror(errno));
  };
  const auto present = symlink_status(path);
  if (exists(present) && !is_regular_file(present)) return write_to(path);
  const Staging staging(path);
  const std::filesystem::path draft = staging.folder() / path.filename();
  write_to(draft);
  staging.commit(draft);
}

void make_folder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  require(!error, "cannot make the folder ", path.string(), ": ", error.message());
}

}  // namespace graft::cli
