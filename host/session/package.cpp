#include "session/package.h"

#include <graft/plugins.h>

#include <fstream>

#include "compiler/compiler.h"
#include "loader/installation.h"
#include "pipeline/description.h"
#include "pipeline/flatten.h"
#include "system/temporary_folder.h"

namespace graft {
namespace {

namespace fs = std::filesystem;
using Files = std::map<fs::path, std::string_view>;

constexpr std::string_view signature = "Graft package\n";

struct Contents {
  std::string version;
  SessionOptions options;
  std::string pipeline;
  ModelFiles model;
  Files plugins;
};

// The format, for a Writer and a Reader alike.
void transfer(auto& archive, Contents& contents) {
  archive(contents.version);
  require(contents.version == version(), "this session was packed by Graft ", contents.version,
          ", and this is Graft ", version(), "; install the same version, or load the model here");
  archive(contents.options.threads);
  archive(contents.options.outputs);
  archive(contents.options.fed);
  archive(contents.pipeline);
  archive(contents.model.model);
  archive(contents.model.link_target);
  archive(contents.plugins);
  archive(contents.model.contents);
}

struct Writer {
  void operator()(size_t number) { bytes += cat(number, ' '); }
  void operator()(std::string_view text) {
    (*this)(text.size());
    bytes += text;
  }
  void operator()(const std::string& text) { (*this)(std::string_view(text)); }
  void operator()(const fs::path& path) { (*this)(path.native()); }
  void operator()(const std::vector<std::string>& names) {
    (*this)(names.size());
    for (const std::string& name : names) (*this)(name);
  }
  void operator()(const Files& files) {
    (*this)(files.size());
    for (const auto& [path, contents] : files) {
      (*this)(path);
      (*this)(contents);
    }
  }

  std::string bytes{signature};
};

struct Reader {
  std::string_view take(size_t size) {
    require(size <= rest.size(), "this packed session is cut short or damaged");
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  }
  size_t number() {
    const std::string_view digits = take(rest.find(' '));
    take(1);
    size_t value = 0;
    std::from_chars(digits.begin(), digits.end(), value);
    return value;
  }
  std::string_view text() { return take(number()); }

  void operator()(size_t& value) { value = number(); }
  void operator()(auto& value) { value = text(); }
  void operator()(std::vector<std::string>& names) {
    for (size_t count = number(); count > 0; --count) names.emplace_back(text());
  }
  void operator()(Files& files) {
    for (size_t count = number(); count > 0; --count) {
      const fs::path path = text();
      files[path] = text();
    }
  }

  std::string_view rest;
};

std::string write_contents(Contents contents) {
  Writer writer;
  transfer(writer, contents);
  return std::move(writer.bytes);
}

Contents read_contents(std::string_view bytes) {
  require(bytes.starts_with(signature), "these bytes are no packed session");
  Reader reader{bytes.substr(signature.size())};
  Contents contents;
  transfer(reader, contents);
  return contents;
}

// Where a file lies in a copy of the file system that starts at `root`. Makes its folder.
fs::path place_under(const fs::path& root, const fs::path& original) {
  fs::path path = root / ("/" / original).lexically_normal().relative_path();
  create_directories(path.parent_path());
  return path;
}

fs::path write_file(const fs::path& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes).flush())
    fail("cannot write ", path.string(), ": ", strerror(errno), "; TMPDIR chooses the folder");
  return path;
}

bool holds(const fs::path& path, std::string_view bytes) {
  std::ifstream file(path, std::ios::binary);
  return std::equal(bytes.begin(), bytes.end(), std::istreambuf_iterator(file), {});
}

}  // namespace

std::string make_package(const ModelFiles& files, const SessionOptions& options,
                         const Pipeline& pipeline) {
  Contents contents{std::string(version()), options, flatten(pipeline), files};
  MappedFiles mapped;
  for (const auto& library : pipeline.loader->loaded()) {
    const fs::path& path = library->path();
    if (path.parent_path() == shipped_plugins_dir()) continue;
    require(edition_of(contents.plugins[path] = mapped.map(path)) == library->edition(),
            "packing needs the plugin ", path.string(),
            ", which has changed since it was loaded; reload the session");
  }
  return write_contents(std::move(contents));
}

Package::Package(std::string_view bytes) : options_(read_contents(bytes).options) {
  const TemporaryFolder folder;
  file_.reset(std::fopen(write_file(folder.path() / "package", bytes).c_str(), "rbe"));
  if (!file_) fail("cannot read in ", folder.path().string(), ": ", strerror(errno));
}

fs::path Package::path() const { return cat("/proc/self/fd/", fileno(file_.get())); }

std::string Package::bytes(const SessionOptions& options) const {
  MappedFiles mapped;
  Contents contents = read_contents(mapped.map(path()));
  contents.options = options;
  return write_contents(std::move(contents));
}

std::unique_ptr<Compiler> Package::compile(const SessionOptions& options) const {
  MappedFiles mapped;
  const Contents contents = read_contents(mapped.map(path()));
  const TemporaryFolder folder;
  const fs::path root = folder.path() / "root";

  Description description =
      read_description(write_file(folder.path() / "pipeline.json", contents.pipeline));
  // In its own place, a library also finds those that lie beside it.
  for (const auto& [path, code] : contents.plugins)
    description.plugin_paths.push_back(
        holds(path, code) ? path : write_file(place_under(root, path), code));
  description.plugin_paths.push_back(shipped_plugins_dir());  // Ahead of GRAFT_PLUGIN_PATH.

  const auto& [model, files, link_target] = contents.model;
  for (const auto& [path, bytes] : files) write_file(place_under(root, path), bytes);
  if (!link_target.empty())
    create_symlink(absolute(place_under(root, link_target)), place_under(root, model));

  auto compiler = std::make_unique<Compiler>(load_pipeline(std::move(description), {}), options);
  compiler->read(place_under(root, model));
  compiler->run_passes();
  return compiler;
}

}  // namespace graft
