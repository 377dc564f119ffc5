// Where a model came from, so that it can be compiled again, here or in another process.
#pragma once

#include <graft/session.h>

#include <variant>

#include "session/package.h"
#include "system/mapped_files.h"

namespace graft {

class ModelSource {
 public:
  struct Bytes {
    std::string_view contents;
    std::shared_ptr<const void> owner;
  };

  ModelSource(const std::filesystem::path& path, SessionOptions options, const MappedFiles& files);
  // Copies bytes that have no owner only if `is_needed`, or if the options name a pipeline file or
  // plugins.
  ModelSource(const Bytes& bytes, SessionOptions options, const MappedFiles& files, bool is_needed);
  explicit ModelSource(const std::shared_ptr<const Package>& package)
      : model_(package), options_(package->options()) {}

  const SessionOptions& options() const { return options_; }
  // With these optional inputs fed too.
  ModelSource feeding(const std::vector<std::string>& fed) const;

  // Fails unless the model is still there as it was first read. `purpose` is what needs it.
  void require_unchanged(std::string_view purpose) const;
  // As far as the end of the passes.
  std::unique_ptr<Compiler> compile() const;
  std::string pack(const Pipeline& pipeline) const;

 private:
  std::variant<std::monostate, std::filesystem::path, Bytes, std::shared_ptr<const Package>> model_;
  SessionOptions options_;
  std::vector<FileStamp> stamps_;
};

}  // namespace graft
