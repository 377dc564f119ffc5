#include "model_source.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

bool names_a_file(const fs::path& pipeline) {
  return pipeline.has_extension() || pipeline.has_parent_path();
}

// The process may have changed its folder by the time that they are used.
SessionOptions with_absolute_paths(SessionOptions options) {
  if (names_a_file(options.pipeline)) options.pipeline = fs::absolute(options.pipeline);
  for (fs::path& folder : options.plugins) folder = absolute(folder);
  return options;
}

}  // namespace

ModelSource::ModelSource(const fs::path& path, SessionOptions options, const MappedFiles& files)
    : model_(absolute(path)),
      options_(with_absolute_paths(std::move(options))),
      stamps_(files.stamps()) {}

ModelSource::ModelSource(std::string_view bytes, SessionOptions options, const MappedFiles& files,
                         bool is_needed)
    : options_(with_absolute_paths(std::move(options))), stamps_(files.stamps()) {
  if (is_needed || names_a_file(options_.pipeline) || !options_.plugins.empty())
    model_ = std::string(bytes);
}

Session ModelSource::compile(const std::vector<std::string>& fed) const {
  require(!std::holds_alternative<std::monostate>(model_),
          "reloading needs the model's bytes, which a session keeps only if it is given a "
          "pipeline file or a plugin folder; give either, or load the model from a file");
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
    require(stamp.is_current(), fed.empty() ? "reloading" : "feeding " + join(fed),
            " needs the model to be compiled again, but ", stamp.path().string(),
            " has changed since it was loaded; load it anew");
}

}  // namespace graft
