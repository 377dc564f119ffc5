// Memory for tensors.
#pragma once

#include <graft/tensor.h>

#include <cstdlib>
#include <memory>

#include "system/memory_limit.h"
#include "system/poison.h"

namespace graft {

inline constexpr size_t memory_alignment = 64;

constexpr size_t aligned_size(size_t bytes) {
  return (bytes + memory_alignment - 1) / memory_alignment * memory_alignment;
}

// Fails where the size is beyond any machine's memory.
size_t checked_byte_size(const GraftTensor& tensor);

// The memory of a device. The host never reads or writes at its addresses.
class DeviceMemory {
 public:
  virtual std::byte* allocate(size_t bytes) const = 0;
  virtual void release(std::byte* address) const = 0;
  virtual void copy(void* to, const void* from, size_t bytes, GraftCopyKind kind) const = 0;

 protected:
  ~DeviceMemory() = default;
};

// Within a device's memory or, if that is null, the host's.
void copy_within(const DeviceMemory* device, void* to, const void* from, size_t bytes);

// An aligned block that only grows.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t bytes) { reserve(bytes); }
  // Null stands for the host.
  explicit Buffer(const DeviceMemory* device) : data_(nullptr, Free{0, device}) {}

  std::byte* data() const { return data_.get(); }
  size_t capacity() const { return data_ ? capacity_ : 0; }

  // The first `keep` bytes stay. A block that has to grow again gets room to spare.
  std::byte* reserve(size_t bytes, size_t keep = 0) {
    if (!data_ || bytes > capacity_) [[unlikely]]
      grow(bytes, keep);
    mark_in_use(bytes);
    return data();
  }

  // Makes AddressSanitizer report an access to the spare room.
  void mark_in_use(size_t bytes) const {
    if (!data_ || data_.get_deleter().device) return;
    unpoison(data(), bytes);
    poison(data() + bytes, capacity_ - bytes);
  }

  // A loop does this in every iteration, and std::swap would move three times.
  void swap(Buffer& other) noexcept {
    data_.swap(other.data_);
    std::swap(capacity_, other.capacity_);
  }

  // `from` lies in the same memory as the block.
  void assign(const std::byte* from, size_t bytes);

 private:
  struct Free {
    void operator()(std::byte* memory) const {
      device ? device->release(memory) : free_counted(memory - padding);
    }
    size_t padding;
    const DeviceMemory* device;
  };

  void grow(size_t bytes, size_t keep);
  void grow_on_device(size_t bytes, size_t keep);

  std::unique_ptr<std::byte, Free> data_;
  size_t capacity_ = 0;
};

}  // namespace graft
