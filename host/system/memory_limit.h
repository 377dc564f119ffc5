// malloc promises memory that the system may lack, and the process is killed when it fills it. So
// the memory of tensors is counted, and refused before that.
#pragma once

#include <cstddef>

namespace graft {

// Fails where the block would not fit in what the system has left, or in GRAFT_MEMORY_LIMIT_MB.
std::byte* allocate_counted(size_t bytes);
void free_counted(std::byte* block);

// Fails now where `allocate_counted` is sure to: for more than the machine has.
void refuse_hopeless(size_t bytes);

// For memory that a plugin has just filled. Fails where there is no room for as much again.
void note_uncounted(size_t bytes);

}  // namespace graft
