#include "system/buffer.h"

#include <graft/array.h>
#include <sys/mman.h>

#include <cstring>
#include <utility>
#include <vector>

namespace graft {
namespace {

constexpr size_t huge_page = size_t{2} << 20;
constexpr size_t most_doubled = size_t{256} << 20;

// Owns what the elements of strings and containers point to. Small things share their blocks.
class IndirectMemory {
 public:
  std::byte* allocate(size_t bytes) {
    constexpr size_t largest_shared = size_t{64} << 10;
    used_ = aligned_size(used_);
    if (blocks_.empty() || used_ + bytes > blocks_.back().capacity()) {
      blocks_.emplace_back(std::max(bytes, std::min(2 * used_ + 512, largest_shared)));
      used_ = 0;
    }
    blocks_.back().mark_in_use(used_ + bytes);
    return blocks_.back().data() + std::exchange(used_, used_ + bytes);
  }

  // Makes the tensor's elements point to copies.
  void own(const GraftTensor& tensor) {
    const DType dtype{tensor.dtype};
    const auto count = static_cast<size_t>(tensor.count);
    if (dtype == DType::string) {
      own_texts({static_cast<GraftString*>(tensor.data), count});
    } else if (is_container(dtype)) {
      std::span items(static_cast<GraftTensor*>(tensor.data), count);
      if (is_map(dtype) && !items.empty()) {
        own_keys(items.front());
        items = items.subspan(1);
      }
      for (GraftTensor& item : items) own_item(item);
    }
  }

 private:
  void own_texts(std::span<GraftString> texts) {
    size_t bytes = 0;
    for (const auto& text : texts) bytes += text.size;
    auto* next = reinterpret_cast<char*>(allocate(bytes));
    for (auto& text : texts)
      text.data = std::exchange(next, std::copy_n(text.data, text.size, next));
  }

  void own_item(GraftTensor& item) {
    const size_t bytes = checked_byte_size(item);
    std::byte* copy = allocate(bytes);
    std::copy_n(Tensor(&item).data(), bytes, copy);
    item.data = copy;
    own(item);
  }

  // Maps that shared their keys still do.
  void own_keys(GraftTensor& keys) {
    if (keys.data != last_keys_ || keys.count != copied_keys_.count ||
        keys.dtype != copied_keys_.dtype) {
      last_keys_ = keys.data;
      own_item(copied_keys_ = keys);
    }
    keys.data = copied_keys_.data;
  }

  std::vector<Buffer> blocks_;
  size_t used_ = 0;  // Of the last block.
  const void* last_keys_ = nullptr;
  GraftTensor copied_keys_{};
};

}  // namespace

size_t checked_byte_size(const GraftTensor& tensor) {
  constexpr int64_t max_count = int64_t{1} << 44;
  if (tensor.count < 0 || tensor.count > max_count) [[unlikely]]
    fail("a tensor of shape ", detail::dims_of(tensor.shape), " is too large");
  return Tensor(&tensor).byte_size();
}

void copy_within(const DeviceMemory* device, void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  if (device) return device->copy(to, from, bytes, GRAFT_COPY_ON_DEVICE);
  std::memcpy(to, from, bytes);
}

void Buffer::assign(const std::byte* from, size_t bytes) {
  copy_within(data_.get_deleter().device, reserve(bytes), from, bytes);
}

// Here spare room costs real memory.
void Buffer::grow_on_device(size_t bytes, size_t keep) {
  const Free free = data_.get_deleter();
  const size_t capacity = aligned_size(std::max({bytes, this->capacity() / 4 * 5, size_t{1}}));
  if (keep == 0) data_.reset();
  std::unique_ptr<std::byte, Free> block(free.device->allocate(capacity), free);
  copy_within(free.device, block.get(), data(), keep);
  data_ = std::move(block);
  capacity_ = capacity;
}

void Buffer::grow(size_t bytes, size_t keep) {
  if (data_.get_deleter().device) return grow_on_device(bytes, keep);
  // Spare room that is never touched costs address space only, but counts towards the limit.
  const size_t old = this->capacity();
  const size_t roomy = old + std::max(std::min(old, most_doubled), old / 4);
  const size_t capacity = aligned_size(std::max({bytes, roomy, size_t{1}}));
  if (keep == 0 && old > most_doubled) data_.reset();
  const bool is_huge = capacity >= huge_page;
  // Aligned by hand: glibc's memalign cannot reuse a freed block for one of the same size, so each
  // run would fault in fresh pages for its outputs.
  const size_t alignment = is_huge ? huge_page : memory_alignment;
  std::byte* block = allocate_counted(capacity + alignment);
  const size_t padding = -reinterpret_cast<uintptr_t>(block) % alignment;
  std::byte* memory = block + padding;
  if (is_huge) madvise(memory, capacity, MADV_HUGEPAGE);
  poison(block, capacity + alignment);
  unpoison(memory, keep);
  mark_in_use(keep);
  if (keep > 0) std::memcpy(memory, data(), keep);
  data_ = {memory, Free{padding}};
  capacity_ = capacity;
}

Array::Array(const GraftTensor& source) : tensor_(source) {
  const size_t bytes = checked_byte_size(source);
  if (!is_indirect(DType{source.dtype})) {
    const auto block = std::make_shared<Buffer>(bytes);
    tensor_.data = block->data();
    owner_ = block;
    if (source.data) std::memcpy(tensor_.data, source.data, bytes);
    return;
  }
  const auto memory = std::make_shared<IndirectMemory>();
  tensor_.data = memory->allocate(bytes);
  owner_ = memory;
  if (source.data) {
    std::memcpy(tensor_.data, source.data, bytes);
    memory->own(tensor_);
  } else {
    std::memset(tensor_.data, 0, bytes);
  }
}

}  // namespace graft
