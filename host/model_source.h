// Where a model came from, so that it can be compiled again.
#pragma once

#include <graft/session.h>

#include <variant>

#include "mapped_files.h"

namespace graft {

class ModelSource {
 public:
  ModelSource(const std::filesystem::path& path, SessionOptions options, const MappedFiles& files);
  ModelSource(std::string_view bytes, SessionOptions options, const MappedFiles& files);

  // With these optional inputs fed too. Fails if a file has changed since it was first read.
  Session compile(const std::vector<std::string>& fed) const;

 private:
  void require_unchanged(const std::vector<std::string>& fed) const;

  std::variant<std::filesystem::path, std::string> model_;
  SessionOptions options_;
  std::vector<FileStamp> stamps_;
};

}  // namespace graft
