#include "model_source.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

// The process may have changed its folder by the time that they are used.
SessionOptions with_absolute_paths(SessionOptions options) {
  if (const fs::path file = options.pipeline; file.has_extension() || file.has_parent_path())
    options.pipeline = absolute(file);
  for (fs::path& folder : options.plugins) folder = absolute(folder);
  return options;
}

}  // namespace

ModelSource::ModelSource(const fs::path& path, SessionOptions options, const MappedFiles& files)
    : model_(absolute(path)),
      options_(with_absolute_paths(std::move(options))),
      stamps_(files.stamps()) {}

ModelSource::ModelSource(std::string_view bytes, SessionOptions options, const MappedFiles& files)
    : model_(std::string(bytes)),
      options_(with_absolute_paths(std::move(options))),
      stamps_(files.stamps()) {}

Session ModelSource::compile(const std::vector<std::string>& fed) const {
  SessionOptions options = options_;
  options.fed.insert(options.fed.end(), fed.begin(), fed.end());
  require_unchanged(fed);
  const auto* bytes = std::get_if<std::string>(&model_);
  Session session =
      bytes ? Session::from_bytes(*bytes, options) : Session(std::get<fs::path>(model_), options);
  require_unchanged(fed);
  return session;
}

void ModelSource::require_unchanged(const std::vector<std::string>& fed) const {
  for (const FileStamp& stamp : stamps_)
    require(stamp.is_current(), "feeding ", join(fed),
            " needs the model to be compiled again, but ", stamp.path().string(),
            " has changed since it was loaded; load it anew");
}

}  // namespace graft
