#include "mapped_files.h"

#include <sys/mman.h>

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <map>
#include <mutex>

#include "buffer.h"

namespace graft {

namespace ipc = boost::interprocess;

struct MappedFiles::File {
  bool holds(const void* data) const {
    return reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(region.get_address()) <
           region.get_size();
  }

  // Constants that share their bytes share the copy too.
  Array copy_of(const GraftTensor& tensor) {
    std::unique_lock lock(mutex);
    Copy& copy = copies[{tensor.data, Tensor(&tensor).byte_size()}];
    lock.unlock();
    std::call_once(copy.is_made, [&] {
      copy.array = Array(tensor);
      release_pages(tensor);
    });
    GraftTensor described = tensor;
    described.data = copy.array.view().data();
    return {described, copy.array.owner()};
  }

  void release_pages(const GraftTensor& tensor) const {
    const size_t skew = reinterpret_cast<uintptr_t>(tensor.data) % region.get_page_size();
    madvise(Tensor(&tensor).data() - skew, Tensor(&tensor).byte_size() + skew, MADV_DONTNEED);
  }

  struct Copy {
    std::once_flag is_made;
    Array array;
  };

  ipc::mapped_region region;
  std::mutex mutex;
  std::map<std::pair<const void*, size_t>, Copy> copies;
};

namespace {

using File = MappedFiles::File;

// Below this, a copy costs little, and shape rules may want to read it.
constexpr size_t smallest_borrowed = size_t{16} << 10;

// Of all the models that are loading: a plugin asks about a tensor without naming its model.
class OpenFiles {
 public:
  std::shared_ptr<File> add(ipc::mapped_region region) {
    auto file = std::make_shared<File>();
    file->region = std::move(region);
    const std::lock_guard lock(mutex_);
    std::erase_if(files_, [](const auto& other) { return other.expired(); });
    files_.push_back(file);
    return file;
  }

  std::shared_ptr<File> holder_of(const void* data) {
    const std::lock_guard lock(mutex_);
    for (const auto& weak : files_)
      if (auto file = weak.lock(); file && file->holds(data)) return file;
    return nullptr;
  }

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<File>> files_;
} open_files;

}  // namespace

std::string_view MappedFiles::map(const std::filesystem::path& path) {
  std::error_code problem;
  const uintmax_t size = std::filesystem::file_size(path, problem);
  require(!problem, path.string(), ": ", problem.message());
  require(size > 0, path.string(), ": the file is empty");
  try {
    ipc::mapped_region region(ipc::file_mapping(path.c_str(), ipc::read_only), ipc::read_only);
    const std::string_view bytes(static_cast<const char*>(region.get_address()), region.get_size());
    files_.push_back(open_files.add(std::move(region)));
    return bytes;
  } catch (const ipc::interprocess_exception& error) {
    fail(path.string(), ": ", error.what());
  }
}

Array MappedFiles::borrow_or_copy(const GraftTensor& tensor) const {
  if (checked_byte_size(tensor) >= smallest_borrowed)
    for (const auto& file : files_)
      if (file->holds(tensor.data)) return {tensor, file};
  return Array(tensor);
}

Array owned(const Array& array) {
  const auto file = open_files.holder_of(array.view().data());
  return file ? file->copy_of(*array.view().raw()) : array;
}

void release_pages(const Array& array) {
  if (const auto file = open_files.holder_of(array.view().data()))
    file->release_pages(*array.view().raw());
}

void* aligned_data(const GraftTensor* tensor) {
  const auto file = open_files.holder_of(tensor->data);
  return file ? file->copy_of(*tensor).view().data() : tensor->data;
}

}  // namespace graft
