// Where a model came from, so that it can be compiled again.
#pragma once

#include <graft/session.h>

#include <variant>

#include "mapped_files.h"

namespace graft {

class ModelSource {
 public:
  ModelSource(const std::filesystem::path& path, SessionOptions options, const MappedFiles& files);
  // Keeps a copy of the bytes only if `is_needed`, or if the options name a pipeline file or
  // plugins.
  ModelSource(std::string_view bytes, SessionOptions options, const MappedFiles& files,
              bool is_needed);

  // With these optional inputs fed too; with none, it is a reload. Fails if a file has changed
  // since it was first read.
  Session compile(const std::vector<std::string>& fed = {}) const;

 private:
  void require_unchanged(const std::vector<std::string>& fed) const;

  std::variant<std::monostate, std::filesystem::path, std::string> model_;
  SessionOptions options_;
  std::vector<FileStamp> stamps_;
};

}  // namespace graft
