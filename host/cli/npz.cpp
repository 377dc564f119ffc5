#include "npz.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "messages/suggest.h"
#include "npy.h"

namespace graft::cli {
namespace {

class Archive {
 public:
  explicit Archive(const std::filesystem::path& path) {
    errno = 0;
    zip_.reset(unzOpen64(path.c_str()));
    if (!zip_ && errno != 0) fail(std::strerror(errno));
    require(zip_ != nullptr, "it is cut short, or no .npz file; write one with numpy.savez");
    for (int status = unzGoToFirstFile(zip_.get()); status != UNZ_END_OF_LIST_OF_FILE;
         status = unzGoToNextFile(zip_.get())) {
      check(status);
      add_current();
    }
  }

  const std::vector<std::string>& names() const { return names_; }

  Array read(const std::string& name, DType raw_type) const {
    const auto found = names_.size() == 1 ? names_.begin() : std::ranges::find(names_, name);
    if (found == names_.end()) fail("it has no array \"", name, '"', suggest(name, names_));
    const auto& [place, size] = members_[found - names_.begin()];
    check(unzGoToFilePos64(zip_.get(), &place));
    check(unzOpenCurrentFile(zip_.get()));

    const Array bytes(DType::u8, {static_cast<int64_t>(size)});
    char* data = bytes.view().data<char>();
    check(std::cmp_equal(unzReadCurrentFile(zip_.get(), data, size), size) ? UNZ_OK : UNZ_ERRNO);
    check(unzCloseCurrentFile(zip_.get()));  // Compares the checksum.
    try {
      return parse_npy({data, size}, raw_type);
    } catch (const Error& error) {
      fail("array \"", *found, "\": ", error.what());
    }
  }

 private:
  struct Member {
    unz64_file_pos place;
    size_t size;
  };

  static void check(int status) { require(status == UNZ_OK, "the archive is damaged"); }

  void add_current() {
    unz_file_info64 info{};
    std::string name(UINT16_MAX, '\0');
    check(unzGetCurrentFileInfo64(zip_.get(), &info, name.data(), name.size(), nullptr, 0, nullptr,
                                  0));
    name.resize(info.size_filename);
    require(name.ends_with(".npy"), "it holds \"", name, "\", which is no .npy file");
    // Past this, NumPy writes sizes and offsets in a way that minizip 1.1 misreads.
    total_size_ += std::min<size_t>(info.uncompressed_size, UINT32_MAX);
    require(total_size_ < INT32_MAX, "it holds 2 GiB or more; save large arrays as .npy files");
    names_.push_back(name.substr(0, name.rfind('.')));
    members_.push_back({{}, info.uncompressed_size});
    check(unzGetFilePos64(zip_.get(), &members_.back().place));
  }

  std::unique_ptr<void, int (*)(unzFile)> zip_{nullptr, unzClose};
  std::vector<std::string> names_;
  std::vector<Member> members_;
  size_t total_size_ = 0;
};

template <class Use>
auto with_archive(const std::filesystem::path& path, const Use& use) {
  try {
    return use(Archive(path));
  } catch (const Error& error) {
    fail(path.string(), ": ", error.what());
  }
}

}  // namespace

std::vector<std::string> names_in_npz(const std::filesystem::path& path) {
  return with_archive(path, [](const Archive& archive) { return archive.names(); });
}

Array read_npz(const std::filesystem::path& path, const std::string& name, DType raw_type) {
  return with_archive(path, [&](const Archive& archive) { return archive.read(name, raw_type); });
}

}  // namespace graft::cli
