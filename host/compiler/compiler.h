// The way of a model: from a file, through a frontend and the pipeline's passes.
#pragma once

#include <graft/session.h>

#include "compiler/observer.h"
#include "runtime/executors.h"

namespace graft {

class Compiler {
 public:
  // Which optional inputs stay inputs, with their fallbacks. The others become constants.
  enum class Keep : uint8_t { fed_inputs, all_inputs };

  explicit Compiler(const SessionOptions& options, Keep keep = Keep::fed_inputs);
  // With a pipeline that is loaded already; `options` does not choose it.
  explicit Compiler(Pipeline pipeline, const SessionOptions& options = {},
                    Keep keep = Keep::fed_inputs);

  void read(const std::filesystem::path& path);
  void read(std::string_view bytes, const std::string& path = {});
  // In place of reading: goes on from a copy of a graph, which another pipeline may have made.
  void resume(const ir::Model& snapshot);
  NamedArray read_tensor(const std::filesystem::path& path, DType expected);

  // Runs the passes, up to the last run of `after` if that is given.
  std::vector<PassReport> run_passes(const std::string& after = {});
  // Runs some of the pipeline's entries. Returns whether they changed the graph.
  bool run_entries(std::span<const PassEntry> entries);
  bool run_pass(const Configured<GraftPass>& pass);
  void observe(Observer observer) { observer_ = std::move(observer); }

  // With the first frontend that can.
  void write(const std::filesystem::path& path);

  ir::Model& model() { return model_; }
  const ir::Model& model() const { return model_; }
  const Pipeline& pipeline() const { return pipeline_; }
  const std::vector<PassReport>& reports() const { return reports_; }
  const Executors& executors() const { return executors_; }
  // The optional inputs that have become constants.
  const std::vector<ValueSignature>& unfed_inputs() const { return unfed_inputs_; }

 private:
  std::vector<std::string> wanted_outputs_;
  std::vector<ValueSignature> unfed_inputs_;
  Pipeline pipeline_;
  Executors executors_;
  ir::Model model_;
  Observer observer_;
  std::vector<PassReport> reports_;
  std::map<const void*, size_t> report_places_;  // By the pipeline's entry.
  std::unordered_set<const void*> settled_;  // Those that found nothing to do in the present graph.
};

}  // namespace graft
