// Memory for tensors.
#pragma once

#include <graft/tensor.h>

#include <cstdlib>
#include <memory>

namespace graft {

inline constexpr size_t memory_alignment = 64;

constexpr size_t aligned_size(size_t bytes) {
  return (bytes + memory_alignment - 1) / memory_alignment * memory_alignment;
}

// Fails where the size is beyond any machine's memory.
size_t checked_byte_size(const GraftTensor& tensor);

// An aligned block that only grows.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t bytes) { reserve(bytes); }

  std::byte* data() const { return data_.get(); }
  size_t capacity() const { return data_ ? capacity_ : 0; }

  // The first `keep` bytes stay. A block that has to grow again gets room to spare.
  std::byte* reserve(size_t bytes, size_t keep = 0) {
    if (!data_ || bytes > capacity_) [[unlikely]]
      grow(bytes, keep);
    return data();
  }

 private:
  struct Free {
    void operator()(std::byte* memory) const { std::free(memory - padding); }
    size_t padding;
  };

  void grow(size_t bytes, size_t keep);

  std::unique_ptr<std::byte, Free> data_;
  size_t capacity_ = 0;
};

}  // namespace graft
