#include "messages/progress.h"

#include <graft/error.h>

#include <mutex>
#include <vector>

namespace graft {
namespace {

thread_local bool is_followed = false;
std::mutex mutex;
std::vector<const Progress*> open;  // The outermost first.

}  // namespace

Progress::Progress(std::string text, size_t total) : text_(std::move(text)), total_(total) {
  if (!is_followed) return;
  const std::lock_guard lock(mutex);
  open.push_back(this);
}

Progress::~Progress() {
  if (!is_followed) return;
  const std::lock_guard lock(mutex);
  std::erase(open, this);
}

void Progress::follow_this_thread() { is_followed = true; }

std::string Progress::summary() {
  const std::lock_guard lock(mutex);
  std::vector<std::string> parts;
  for (const Progress* work : open) {
    std::string& part = parts.emplace_back(work->text_);
    if (const size_t step = work->step_; step > 0)
      part += work->total_ > 0 ? cat(' ', step, " of ", work->total_) : cat(' ', step);
  }
  return join(parts, " > ");
}

}  // namespace graft
