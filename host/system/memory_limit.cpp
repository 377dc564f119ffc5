#include "system/memory_limit.h"

#include <graft/error.h>
#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "system/system_memory.h"

namespace graft {
namespace {

constexpr int64_t mebibyte = int64_t{1} << 20;

std::atomic<int64_t> held = 0;
// Asking the system is slow, so it is asked again only when `held` passes this.
std::atomic<int64_t> approved = 32 * mebibyte;

std::optional<int64_t> limit_from_environment() {
  const char* text = std::getenv("GRAFT_MEMORY_LIMIT_MB");
  if (!text || *text == '\0') return std::nullopt;
  uint32_t limit = 0;
  const auto [end, error] = std::from_chars(text, text + std::strlen(text), limit);
  require(error == std::errc() && *end == '\0', "GRAFT_MEMORY_LIMIT_MB is \"", text,
          "\"; it must be a number of mebibytes, such as 2048");
  return limit * mebibyte;
}

// `total` includes the new block.
[[gnu::cold]] void approve(int64_t bytes, int64_t total) {
  const int64_t filled = filled_memory();
  int64_t spare = INT64_MAX / 2;
  const auto fit = [&](int64_t needed, int64_t room, const char* whose) {
    require(needed <= room, "out of memory: ", (needed - 1) / mebibyte + 1, " MiB are needed, and ",
            whose, ' ', std::max<int64_t>(room, 0) / mebibyte, " MiB");
    spare = std::min(spare, room - needed);
  };
  if (const auto limit = limit_from_environment())
    fit(std::max(total, filled + bytes), *limit, "GRAFT_MEMORY_LIMIT_MB allows");
  // Blocks that nobody has filled yet still look available to the system.
  if (const auto available = available_memory())
    fit(std::max(bytes, total - filled), *available - *available / 16 - 16 * mebibyte,
        "the system can spare");
  approved = total + spare / 4;
}

}  // namespace

std::byte* allocate_counted(size_t bytes) {
  const auto wanted = static_cast<int64_t>(bytes);
  if (const int64_t total = held + wanted; total > approved) [[unlikely]]
    approve(wanted, total);
  auto* block = static_cast<std::byte*>(std::malloc(bytes));
  require(block != nullptr, "out of memory: ", bytes, " more bytes are needed");
  held += static_cast<int64_t>(malloc_usable_size(block));
  return block;
}

void refuse_hopeless(size_t bytes) {
  const auto wanted = static_cast<int64_t>(bytes);
  if (bytes > installed_memory()) [[unlikely]]
    approve(wanted, held + wanted);
}

void note_uncounted(size_t bytes) {
  const auto taken = static_cast<int64_t>(bytes);
  approved -= taken;
  if (held > approved) approve(taken, held);
}

void free_counted(std::byte* block) {
  held -= static_cast<int64_t>(malloc_usable_size(block));
  std::free(block);
}

}  // namespace graft
