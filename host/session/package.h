// A model in one block of bytes, for another process: its files, its options, its pipeline, and the
// plugins that are not Graft's own.
#pragma once

#include <graft/session.h>

#include <cstdio>

namespace graft {

class Compiler;
struct Pipeline;

struct ModelFiles {
  std::filesystem::path model;  // One of the files, or a link to one.
  std::map<std::filesystem::path, std::string_view> contents;  // By absolute path.
  std::filesystem::path link_target;                           // Empty if `model` is no link.
};

// Fails if a plugin's file is no longer the one that the pipeline loaded.
std::string make_package(const ModelFiles& files, const SessionOptions& options,
                         const Pipeline& pipeline);

// Keeps its bytes in a file with no name, which takes no memory and cannot outlast the process.
class Package {
 public:
  explicit Package(std::string_view bytes);

  // All but the pipeline and the plugins.
  const SessionOptions& options() const { return options_; }
  std::string bytes(const SessionOptions& options) const;
  // As far as the end of the passes.
  std::unique_ptr<Compiler> compile(const SessionOptions& options) const;

 private:
  std::filesystem::path path() const;

  SessionOptions options_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace graft
