#include <graft/session.h>

#include <mutex>

#include "compiler/canonical_text.h"
#include "compiler/compiler.h"
#include "ir/text.h"
#include "model_source.h"
#include "reasons.h"
#include "runtime/executable.h"
#include "signature.h"

namespace graft {

struct Session::Loaded {
  // `Source` is a path or the model's bytes.
  template <class Source>
  Loaded(const Source& source, const SessionOptions& options)
      : compiler(options),
        signature(compile(source, options)),
        executable(*compiler.model().root, compiler.executors(), options.threads),
        metadata(compiler.model().metadata) {}

  template <class Source>
  const ir::Graph& compile(const Source& source, const SessionOptions& options) {
    compiler.read(source);
    if (!compiler.unfed_inputs().empty()) origin.emplace(source, options, compiler.model().files);
    compiler.run_passes();
    check_runnable(compiler.model());
    return *compiler.model().root;
  }

  Compiler compiler;
  std::optional<ModelSource> origin;  // Only if there are optional inputs.
  Signature signature;
  Executable executable;
  std::map<std::string, std::string> metadata;

  mutable std::mutex mutex;
  mutable std::map<std::vector<std::string>, Session> variants;  // By the optional inputs fed.
};

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : loaded_(std::make_shared<Loaded>(model, options)) {}

Session Session::from_bytes(std::string_view model, const SessionOptions& options) {
  return Session(std::make_shared<const Loaded>(model, options));
}

const std::vector<ValueSignature>& Session::inputs() const { return loaded_->signature.inputs; }
const std::vector<ValueSignature>& Session::outputs() const { return loaded_->signature.outputs; }
const std::map<std::string, std::string>& Session::metadata() const { return loaded_->metadata; }

const std::vector<ValueSignature>& Session::optional_inputs() const {
  return loaded_->compiler.unfed_inputs();
}

const Session& Session::feeding(const std::vector<std::string>& names) const {
  std::vector<std::string> fed;
  for (const ValueSignature& input : optional_inputs())
    if (std::find(names.begin(), names.end(), input.name) != names.end()) fed.push_back(input.name);
  if (fed.empty() || !loaded_->origin) return *this;

  const std::lock_guard lock(loaded_->mutex);
  const auto found = loaded_->variants.find(fed);
  if (found != loaded_->variants.end()) return found->second;
  return loaded_->variants.emplace(fed, loaded_->origin->compile(fed)).first->second;
}

size_t Session::input_index(std::string_view name) const {
  return index_by_name(inputs(), name, "input");
}

size_t Session::output_index(std::string_view name) const {
  return index_by_name(outputs(), name, "output");
}

std::vector<Array> Session::run(std::span<const Tensor> inputs, const RunOptions& options) const {
  loaded_->signature.check(inputs);
  std::vector<const GraftTensor*> arguments;
  arguments.reserve(inputs.size());
  for (const Tensor input : inputs) arguments.push_back(input.raw());
  return loaded_->executable.run(arguments.data(), options);
}

Inspection inspect(const std::filesystem::path& model, const SessionOptions& options,
                   const std::string& after) {
  Compiler compiler(options);
  compiler.read(model);
  Inspection inspection;
  inspection.passes = compiler.run_passes(after);
  const Signature signature(*compiler.model().root);
  inspection.inputs = signature.inputs;
  inspection.outputs = signature.outputs;
  inspection.text = ir::print_text(compiler.model(), {.longest_constant = 64});

  // A pinned node's executor runs its body too.
  std::unordered_map<const ir::Node*, const OpenExecutor*> chosen;
  for (ir::Graph* graph : compiler.model().graphs()) {
    const bool is_body = graph->parent && !graph->parent->executor.empty();
    for (ir::Node* node : graph->sorted()) {
      chosen[node] = is_body ? chosen.at(graph->parent) : compiler.executors().find(*node);
      inspection.nodes.push_back(report_of(*node, chosen[node]));
      inspection.nodes.back().why = reason_for(*node, compiler.executors());
    }
  }
  return inspection;
}

std::string canonical_text(const std::filesystem::path& model, const SessionOptions& options) {
  Compiler compiler(options);
  compiler.read(model);
  compiler.run_passes();
  return ir::print_text(compiler.model(), {.canonical = true});
}

std::vector<NamedArray> read_tensors(std::span<const std::filesystem::path> files,
                                     const SessionOptions& options,
                                     std::span<const ValueSignature> expected) {
  Compiler compiler(options);
  std::vector<NamedArray> tensors;
  tensors.reserve(files.size());
  for (size_t i = 0; i < files.size(); ++i)
    tensors.push_back(
        compiler.read_tensor(files[i], i < expected.size() ? expected[i].dtype : DType::undefined));
  return tensors;
}

}  // namespace graft
