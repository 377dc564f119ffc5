#include "buffer.h"

#include <graft/array.h>
#include <sys/mman.h>

#include <cstring>
#include <utility>
#include <vector>

namespace graft {
namespace {

constexpr size_t huge_page = size_t{2} << 20;

// Copies into `blocks` all that the tensor's elements point to.
void own_indirect(const GraftTensor& tensor, std::vector<Buffer>& blocks) {
  const auto count = static_cast<size_t>(tensor.count);
  if (DType{tensor.dtype} == DType::string) {
    const std::span texts(static_cast<GraftString*>(tensor.data), count);
    size_t bytes = 0;
    for (const auto& text : texts) bytes += text.size;
    auto* next = reinterpret_cast<char*>(blocks.emplace_back(bytes).data());
    for (auto& text : texts)
      text.data = std::exchange(next, std::copy_n(text.data, text.size, next));
  } else if (is_container(DType{tensor.dtype})) {
    for (auto& item : std::span(static_cast<GraftTensor*>(tensor.data), count)) {
      const size_t bytes = checked_byte_size(item);
      std::byte* block = blocks.emplace_back(bytes).data();
      std::copy_n(Tensor(&item).data(), bytes, block);
      item.data = block;
      own_indirect(item, blocks);
    }
  }
}

}  // namespace

size_t checked_byte_size(const GraftTensor& tensor) {
  constexpr int64_t max_count = int64_t{1} << 44;
  if (tensor.count < 0 || tensor.count > max_count) [[unlikely]]
    fail("a tensor of shape ", detail::dims_of(tensor.shape), " is too large");
  return Tensor(&tensor).byte_size();
}

void Buffer::grow(size_t bytes, size_t keep) {
  // Spare room that is never touched costs address space only.
  const size_t capacity = aligned_size(std::max({bytes, 2 * this->capacity(), size_t{1}}));
  const bool is_huge = capacity >= huge_page;
  // Aligned by hand: glibc's memalign cannot reuse a freed block for one of the same size, so each
  // run would fault in fresh pages for its outputs.
  const size_t alignment = is_huge ? huge_page : memory_alignment;
  auto* block = static_cast<std::byte*>(std::malloc(capacity + alignment));
  if (!block) fail("out of memory: ", capacity, " more bytes are needed");
  const size_t padding = -reinterpret_cast<uintptr_t>(block) % alignment;
  std::byte* memory = block + padding;
  if (is_huge) madvise(memory, capacity, MADV_HUGEPAGE);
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
  } else {
    const auto blocks = std::make_shared<std::vector<Buffer>>();
    tensor_.data = std::memset(blocks->emplace_back(bytes).data(), 0, bytes);
    owner_ = blocks;
  }
  if (!source.data) return;
  std::memcpy(tensor_.data, source.data, bytes);
  if (is_indirect(DType{source.dtype}))
    own_indirect(tensor_, *static_cast<std::vector<Buffer>*>(owner_.get()));
}

}  // namespace graft
