#include <graft/session.h>

#include <mutex>

#include "compiler/canonical_text.h"
#include "compiler/compiler.h"
#include "ir/text.h"
#include "runtime/executable.h"
#include "session/model_source.h"
#include "session/reasons.h"
#include "session/signature.h"

namespace graft {

namespace {

// A model as one pipeline, with one build of each plugin, has compiled it.
struct Compiled {
  Compiled(std::unique_ptr<Compiler> finished, size_t threads)
      : compiler(std::move(finished)),
        signature(runnable_graph()),
        executable(*compiler->model().root, compiler->executors(), threads) {}

  const ir::Graph& runnable_graph() const {
    check_runnable(compiler->model());
    return *compiler->model().root;
  }

  std::unique_ptr<Compiler> compiler;
  Signature signature;
  Executable executable;
};

// Callers keep the places and types of the inputs and outputs, so a reload may not change them.
void require_same(const std::vector<ValueSignature>& before,
                  const std::vector<ValueSignature>& after, const char* kind) {
  const auto text = [](const std::vector<ValueSignature>& values) {
    std::vector<std::string> items;
    items.reserve(values.size());
    for (const ValueSignature& value : values) items.push_back(cat(value.name, ": ", value.dtype));
    return join(items);
  };
  require(text(before) == text(after), "reloading would change the model's ", kind, " from (",
          text(before), ") to (", text(after), "); load it anew");
}

}  // namespace

struct Session::Loaded {
  using Swap = std::pair<Loaded*, std::shared_ptr<const Compiled>>;

  Loaded(const ModelSource& source, std::unique_ptr<Compiler> compiler)
      : Loaded(source,
               std::make_shared<const Compiled>(std::move(compiler), source.options().threads)) {}

  Loaded(ModelSource source, std::shared_ptr<const Compiled> ready)
      : origin(std::move(source)),
        compiled(std::move(ready)),
        signature(compiled->signature),
        optional_inputs(compiled->compiler->unfed_inputs()),
        metadata(compiled->compiler->model().metadata) {}

  static Session compile(const ModelSource& source, std::string_view purpose) {
    source.require_unchanged(purpose);
    Session session(std::make_shared<Loaded>(source, source.compile()));
    source.require_unchanged(purpose);
    return session;
  }

  std::shared_ptr<const Compiled> current() {
    const std::lock_guard lock(mutex);
    return compiled;
  }

  const Session* find_variant(const std::vector<std::string>& fed) {
    const std::lock_guard lock(mutex);
    const auto found = variants.find(fed);
    return found == variants.end() ? nullptr : &found->second;
  }

  // Compiles this and each variant again. The caller holds `compiling`.
  void prepare_swaps(std::vector<Swap>& swaps) {
    const Session fresh = compile(origin, "reloading");
    require_same(signature.inputs, fresh.inputs(), "inputs");
    require_same(signature.outputs, fresh.outputs(), "outputs");
    swaps.emplace_back(this, fresh.loaded_->compiled);
    for (const auto& [fed, variant] : variants) {
      const std::lock_guard lock(variant.loaded_->compiling);
      variant.loaded_->prepare_swaps(swaps);
    }
  }

  const ModelSource origin;
  std::shared_ptr<const Compiled> compiled;  // Each run holds on to the one that it began with.
  const Signature signature;
  const std::vector<ValueSignature> optional_inputs;
  const std::map<std::string, std::string> metadata;
  std::map<std::vector<std::string>, Session> variants;  // By the optional inputs fed.

  std::mutex mutex;      // For `compiled` and `variants`, and never held for long.
  std::mutex compiling;  // Held while a variant is added, and throughout a reload.
};

Session::Session(const std::filesystem::path& model, const SessionOptions& options) {
  auto compiler = std::make_unique<Compiler>(options);
  compiler->read(model);
  const ModelSource source(model, options, compiler->model().files);
  compiler->run_passes();
  loaded_ = std::make_shared<Loaded>(source, std::move(compiler));
}

Session Session::from_bytes(std::string_view model, const SessionOptions& options,
                            std::shared_ptr<const void> owner) {
  auto compiler = std::make_unique<Compiler>(options);
  compiler->read(model);
  const ModelSource source({model, std::move(owner)}, options, compiler->model().files,
                           !compiler->unfed_inputs().empty());
  compiler->run_passes();
  return Session(std::make_shared<Loaded>(source, std::move(compiler)));
}

Session Session::unpack(std::string_view package) {
  return Loaded::compile(ModelSource(std::make_shared<const Package>(package)), "unpacking");
}

std::string Session::pack() const {
  return loaded_->origin.pack(loaded_->current()->compiler->pipeline());
}

Session Session::clone() const {
  return Session(std::make_shared<Loaded>(loaded_->origin, loaded_->current()));
}

const std::vector<ValueSignature>& Session::inputs() const { return loaded_->signature.inputs; }
const std::vector<ValueSignature>& Session::outputs() const { return loaded_->signature.outputs; }
const std::map<std::string, std::string>& Session::metadata() const { return loaded_->metadata; }

const std::vector<ValueSignature>& Session::optional_inputs() const {
  return loaded_->optional_inputs;
}

const Session& Session::feeding(const std::vector<std::string>& names) const {
  std::vector<std::string> fed;
  for (const ValueSignature& input : optional_inputs())
    if (std::ranges::contains(names, input.name)) fed.push_back(input.name);
  if (fed.empty()) return *this;
  if (const Session* known = loaded_->find_variant(fed)) return *known;

  const std::lock_guard compiling(loaded_->compiling);
  if (const Session* made_meanwhile = loaded_->find_variant(fed)) return *made_meanwhile;
  Session variant = Loaded::compile(loaded_->origin.feeding(fed), "feeding " + join(fed));
  const std::lock_guard lock(loaded_->mutex);
  return loaded_->variants.emplace(fed, std::move(variant)).first->second;
}

void Session::reload() {
  const std::lock_guard compiling(loaded_->compiling);
  std::vector<Loaded::Swap> swaps;
  loaded_->prepare_swaps(swaps);
  // The old code goes with `swaps`, or with the last run that uses it.
  for (auto& [loaded, compiled] : swaps) {
    const std::lock_guard lock(loaded->mutex);
    loaded->compiled.swap(compiled);
  }
}

size_t Session::input_index(std::string_view name) const {
  return index_by_name(inputs(), name, "input");
}

size_t Session::output_index(std::string_view name) const {
  return index_by_name(outputs(), name, "output");
}

std::vector<Array> Session::run(std::span<const Tensor> inputs, const RunOptions& options) const {
  const auto compiled = loaded_->current();
  compiled->signature.check(inputs);
  std::vector<const GraftTensor*> arguments;
  arguments.reserve(inputs.size());
  for (const Tensor input : inputs) arguments.push_back(input.raw());
  return compiled->executable.run(arguments.data(), options);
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
