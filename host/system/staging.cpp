#include "system/staging.h"

#include <mutex>
#include <span>

namespace graft {
namespace {

namespace fs = std::filesystem;

std::mutex mutex;
std::vector<const Staging*> open;

// Its thread may still be adding files.
void remove_folder(const fs::path& folder) {
  std::error_code problem;
  do fs::remove_all(folder, problem);
  while (problem == std::errc::directory_not_empty && fs::is_directory(folder));
}

}  // namespace

Staging::Staging(fs::path target) : target_(std::move(target)) {
  const std::lock_guard lock(mutex);
  folder_.emplace(absolute(target_).parent_path());
  open.push_back(this);
}

Staging::~Staging() {
  const std::lock_guard lock(mutex);
  folder_.reset();
  std::erase(open, this);
}

std::vector<fs::path> Staging::commit(const fs::path& main) const {
  const std::lock_guard lock(mutex);
  std::vector<fs::path> placed{target_};
  for (const fs::path& file : fs::directory_iterator(folder())) {
    if (fs::exists(target_)) fs::permissions(file, fs::status(target_).permissions());
    if (file != main) placed.push_back(target_.parent_path() / file.filename());
  }
  for (const fs::path& file : std::span(placed).subspan(1))
    fs::rename(folder() / file.filename(), file);
  fs::rename(main, target_);
  return placed;
}

void Staging::abandon_all() {
  mutex.lock();
  for (const Staging* staging : open) remove_folder(staging->folder());
}

}  // namespace graft
