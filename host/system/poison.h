// Tells AddressSanitizer where tensors end. In an ordinary build all of it does nothing.
#pragma once

#include <cstddef>

#ifdef GRAFT_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace graft {

#ifdef GRAFT_ADDRESS_SANITIZER
inline constexpr bool checks_addresses = true;
inline void poison(const void* memory, size_t bytes) { ASAN_POISON_MEMORY_REGION(memory, bytes); }
inline void unpoison(const void* memory, size_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
}
#else
inline constexpr bool checks_addresses = false;
inline void poison(const void*, size_t) {}
inline void unpoison(const void*, size_t) {}
#endif

}  // namespace graft
