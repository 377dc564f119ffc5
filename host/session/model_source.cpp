#include "session/model_source.h"

#include "compiler/compiler.h"
#include "pipeline/description.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

// The process may have changed its folder by the time that they are used.
SessionOptions with_absolute_paths(SessionOptions options) {
  if (is_pipeline_path(options.pipeline)) options.pipeline = fs::absolute(options.pipeline);
  for (fs::path& folder : options.plugins) folder = absolute(folder);
  return options;
}

}  // namespace

ModelSource::ModelSource(const fs::path& path, SessionOptions options, const MappedFiles& files)
    : model_(absolute(path)),
      options_(with_absolute_paths(std::move(options))),
      stamps_(files.stamps()) {}

ModelSource::ModelSource(const Bytes& bytes, SessionOptions options, const MappedFiles& files,
                         bool is_needed)
    : options_(with_absolute_paths(std::move(options))), stamps_(files.stamps()) {
  if (bytes.owner) {
    model_ = bytes;
  } else if (is_needed || is_pipeline_path(options_.pipeline) || !options_.plugins.empty()) {
    const auto copy = std::make_shared<const std::string>(bytes.contents);
    model_ = Bytes{*copy, copy};
  }
}

ModelSource ModelSource::feeding(const std::vector<std::string>& fed) const {
  ModelSource source = *this;
  source.options_.fed.append_range(fed);
  return source;
}

void ModelSource::require_unchanged(std::string_view purpose) const {
  require(!std::holds_alternative<std::monostate>(model_), purpose,
          " needs the model's bytes, which this session has not kept; load it from a file, or give "
          "from_bytes their owner");
  for (const FileStamp& stamp : stamps_) {
    if (stamp.is_current()) continue;
    std::error_code unreachable;
    fail(purpose, " needs the model to be read again, but ", stamp.path().string(),
         exists(stamp.path(), unreachable)
             ? " has changed since it was loaded; load it anew"
             : " is gone; keep it while the session lasts, or load the model from bytes");
  }
}

std::unique_ptr<Compiler> ModelSource::compile() const {
  if (const auto* package = std::get_if<std::shared_ptr<const Package>>(&model_))
    return (*package)->compile(options_);
  auto compiler = std::make_unique<Compiler>(options_);
  if (const auto* bytes = std::get_if<Bytes>(&model_)) {
    compiler->read(bytes->contents);
  } else {
    compiler->read(std::get<fs::path>(model_));
  }
  compiler->run_passes();
  return compiler;
}

std::string ModelSource::pack(const Pipeline& pipeline) const {
  if (const auto* package = std::get_if<std::shared_ptr<const Package>>(&model_))
    return (*package)->bytes(options_);
  require_unchanged("packing");
  MappedFiles mapped;
  ModelFiles files;
  if (const auto* bytes = std::get_if<Bytes>(&model_)) {
    files.model = "/model";
    files.contents[files.model] = bytes->contents;
  } else {
    // Its other files may lie beside a link or beside the link's target.
    const auto& model = std::get<fs::path>(model_);
    files.model = canonical(model.parent_path()) / model.filename();
    std::error_code nameless;  // As the target of /proc/self/fd/3 may be.
    if (is_symlink(model)) files.link_target = canonical(model, nameless);
    const fs::path& place = files.link_target.empty() ? files.model : files.link_target;
    for (const FileStamp& stamp : stamps_) {
      const fs::path& path = stamp.path();
      files.contents[path == model ? place : path] = mapped.map(path);
    }
  }
  std::string package = make_package(files, options_, pipeline);
  require_unchanged("packing");
  return package;
}

}  // namespace graft
