// A model's graph after each entry of the pipeline, so that compiling it again repeats only the
// work that a change affects.
#pragma once

#include "compiler/compiler.h"
#include "ir/copy.h"

namespace graft::cli {

class Checkpoints {
 public:
  struct Result {
    ir::Snapshot graph;      // After the last pass.
    std::string first_pass;  // That it had to run; empty if none.
  };

  Checkpoints(std::filesystem::path model, SessionOptions options)
      : model_(std::move(model)), options_(std::move(options)) {}

  Result compile(const Pipeline& pipeline);

  // The graph before any pass. It is the same object until the model has to be read again.
  const ir::Snapshot& as_read() const { return checkpoints_.front().graph; }
  const std::vector<FileStamp>& model_files() const { return model_files_; }

 private:
  struct Ingredient {
    std::string name;
    size_t edition = 0;
    Attributes options;
    bool operator==(const Ingredient&) const = default;
  };
  // All the parts that had a say in one step.
  using Recipe = std::vector<Ingredient>;

  struct Checkpoint {
    PassReport usage;  // Of executors, by all the passes of the step.
    Recipe recipe;
    ir::Snapshot graph;
  };

  static Recipe reading_recipe(const Pipeline& pipeline);
  static Recipe recipe_of(const PassEntry& entry, const PassReport& usage,
                          const Pipeline& pipeline);
  size_t count_unaffected(const Pipeline& pipeline) const;
  void read(Compiler& compiler);
  void run(Compiler& compiler, const PassEntry& entry);

  std::filesystem::path model_;
  SessionOptions options_;
  std::vector<FileStamp> model_files_;
  std::vector<Checkpoint> checkpoints_;  // As read, and then after each entry.
};

}  // namespace graft::cli
