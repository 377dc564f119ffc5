#include "system/mapped_files.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <map>
#include <mutex>

#include "system/buffer.h"

namespace graft {

namespace ipc = boost::interprocess;

struct MappedFiles::File {
  std::string_view bytes() const {
    if (region.get_size() == 0) return "";
    return {static_cast<const char*>(region.get_address()), region.get_size()};
  }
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
      // In pieces, so that a large table is never in memory twice.
      constexpr size_t piece = size_t{2} << 20;
      const Tensor source(&tensor);
      copy.array = Array(source.dtype(), source.shape());
      // A table is read a few rows at a time, so it gains nothing from huge pages, and a virtual
      // machine can be slow to supply them.
      if (source.byte_size() >= piece)
        madvise(copy.array.view().data(), source.byte_size(), MADV_NOHUGEPAGE);
      for (size_t at = 0; at < source.byte_size(); at += piece) {
        const std::span bytes(source.data() + at, std::min(piece, source.byte_size() - at));
        std::ranges::copy(bytes, copy.array.view().data() + at);
        release_pages(bytes);
      }
    });
    GraftTensor described = tensor;
    described.data = copy.array.view().data();
    return {described, copy.array.owner()};
  }

  static void release_pages(std::span<std::byte> bytes) {
    const size_t skew =
        reinterpret_cast<uintptr_t>(bytes.data()) % ipc::mapped_region::get_page_size();
    madvise(bytes.data() - skew, bytes.size() + skew, MADV_DONTNEED);
  }

  struct Copy {
    std::once_flag is_made;
    Array array;
  };

  std::filesystem::path path;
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
  void add(const std::shared_ptr<File>& file) {
    const std::lock_guard lock(mutex_);
    std::erase_if(files_, [](const auto& other) { return other.expired(); });
    files_.push_back(file);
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

std::shared_ptr<File> lender_of(const Array& array) {
  const Tensor tensor = array.view();
  return tensor.byte_size() < smallest_borrowed ? nullptr : open_files.holder_of(tensor.data());
}

}  // namespace

FileStamp::FileStamp(const std::filesystem::path& path) : path_(absolute(path)) {
  // Not the time of writing, which archives and images set alike for all versions of a file.
  if (struct stat file{}; stat(path_.c_str(), &file) == 0)
    marks_ = {static_cast<int64_t>(file.st_ino), file.st_size, file.st_ctim.tv_sec,
              file.st_ctim.tv_nsec};
}

std::string_view MappedFiles::map(const std::filesystem::path& path) {
  for (const auto& file : files_)
    if (file->path == path) return file->bytes();
  std::error_code problem;
  require(!is_other(path, problem), path.string(), ": this is a pipe or a device, not a file");
  const uintmax_t size = std::filesystem::file_size(path, problem);
  require(!problem, path.string(), ": ", problem.message());
  stamps_.emplace_back(path);
  try {
    auto file = std::make_shared<File>();
    file->path = path;
    if (size > 0) file->region = {ipc::file_mapping(path.c_str(), ipc::read_only), ipc::read_only};
    open_files.add(file);
    return files_.emplace_back(std::move(file))->bytes();
  } catch (const ipc::interprocess_exception& error) {
    fail(path.string(), ": ", error.what());
  }
}

std::vector<std::pair<std::filesystem::path, std::string_view>> MappedFiles::contents() const {
  std::vector<std::pair<std::filesystem::path, std::string_view>> all;
  all.reserve(files_.size());
  for (const auto& file : files_) all.emplace_back(file->path, file->bytes());
  return all;
}

Array MappedFiles::borrow_or_copy(const GraftTensor& tensor) const {
  if (checked_byte_size(tensor) >= smallest_borrowed)
    for (const auto& file : files_)
      if (file->holds(tensor.data)) return {tensor, file};
  return Array(tensor);
}

bool is_borrowed(const Array& array) { return lender_of(array) != nullptr; }

Array owned(const Array& array) {
  const auto file = lender_of(array);
  return file ? file->copy_of(*array.view().raw()) : array;
}

void release_pages(const Array& array) {
  if (is_borrowed(array)) File::release_pages({array.view().data(), array.view().byte_size()});
}

void* aligned_data(const GraftTensor* tensor) {
  const auto file = open_files.holder_of(tensor->data);
  return file ? file->copy_of(*tensor).view().data() : tensor->data;
}

}  // namespace graft
