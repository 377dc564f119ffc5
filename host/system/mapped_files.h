// The files of a model while it loads. Large constants stay in them until a kernel has packed them,
// so that each weight is written to memory once.
#pragma once

#include <graft/array.h>

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

namespace graft {

// Tells whether a file is still the one that was read.
class FileStamp {
 public:
  explicit FileStamp(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  bool is_current() const { return *this == FileStamp(path_); }
  bool operator==(const FileStamp&) const = default;

 private:
  std::filesystem::path path_;
  std::array<int64_t, 4> marks_{};  // Zeros if there is no such file.
};

class MappedFiles {
 public:
  // The bytes last as long as this object, or any constant that borrows from them.
  std::string_view map(const std::filesystem::path& path);

  Array borrow_or_copy(const GraftTensor& tensor) const;

  // Of each file that has been mapped.
  const std::vector<FileStamp>& stamps() const { return stamps_; }
  std::vector<std::pair<std::filesystem::path, std::string_view>> contents() const;

  struct File;

 private:
  std::vector<std::shared_ptr<File>> files_;
  std::vector<FileStamp> stamps_;
};

bool is_borrowed(const Array& array);

// The array itself or, if it is borrowed from a file, a copy.
Array owned(const Array& array);

// Lets the system take back the pages of a borrowed array. It can still be read.
void release_pages(const Array& array);

// For GraftHost::aligned_data.
void* aligned_data(const GraftTensor* tensor);

}  // namespace graft
