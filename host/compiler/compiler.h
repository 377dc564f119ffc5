// The way of a model: from a file, through a frontend and the pipeline's passes.
#pragma once

#include <graft/session.h>

#include "runtime/executors.h"

namespace graft {

class Compiler {
 public:
  // Which optional inputs stay inputs, with their fallbacks. The others become constants.
  enum class Keep : uint8_t { fed_inputs, all_inputs };

  explicit Compiler(const SessionOptions& options, Keep keep = Keep::fed_inputs);

  void read(const std::filesystem::path& path);
  void read(std::string_view bytes, const std::string& path = {});
  NamedArray read_tensor(const std::filesystem::path& path, DType expected);

  // Runs the passes, up to the last run of `after` if that is given.
  std::vector<PassReport> run_passes(const std::string& after = {});

  // With the first frontend that can.
  void write(const std::filesystem::path& path);

  ir::Model& model() { return model_; }
  const Executors& executors() const { return executors_; }
  // The optional inputs that have become constants.
  const std::vector<ValueSignature>& unfed_inputs() const { return unfed_inputs_; }

 private:
  bool run_entries(std::span<const PassEntry> entries);
  bool run_pass(const Configured<GraftPass>& pass);

  std::vector<std::string> wanted_outputs_;
  std::vector<ValueSignature> unfed_inputs_;
  Pipeline pipeline_;
  Executors executors_;
  ir::Model model_;
  std::vector<PassReport> reports_;
  std::map<const void*, size_t> report_places_;  // By the pipeline's entry.
  std::unordered_set<const void*> settled_;  // Those that found nothing to do in the present graph.
};

}  // namespace graft
