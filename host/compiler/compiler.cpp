#include "compiler/compiler.h"

#include "compiler/foreign_files.h"
#include "compiler/pass_run.h"
#include "ir/copy.h"
#include "ir/edit.h"
#include "messages/progress.h"
#include "messages/suggest.h"
#include "pipeline/order.h"
#include "session/signature.h"

namespace graft {
namespace {

constexpr int most_repeats = 100;

void collect_names(std::span<const PassEntry> entries, std::vector<std::string>& names) {
  for (const PassEntry& entry : entries) {
    if (entry.pass.part) names.emplace_back(entry.pass.part->part.name);
    collect_names(entry.repeat, names);
  }
}

std::vector<std::string> names_in(std::span<const PassEntry> entries) {
  std::vector<std::string> names;
  collect_names(entries, names);
  return names;
}

GraftString as_abi_string(std::string_view bytes) { return {bytes.data(), bytes.size()}; }

}  // namespace

Compiler::Compiler(const SessionOptions& options, Keep keep)
    : Compiler(load_pipeline(options.pipeline, options.plugins), options, keep) {}

Compiler::Compiler(Pipeline pipeline, const SessionOptions& options, Keep keep)
    : wanted_outputs_(options.outputs),
      pipeline_(std::move(pipeline)),
      executors_(pipeline_.executors, options.threads),
      model_(pipeline_.ops, pipeline_.layouts) {
  if (keep == Keep::all_inputs) return;
  model_.stays_an_input = [this, fed = options.fed](const ir::Value& input) {
    if (std::ranges::contains(fed, input.name)) return true;
    unfed_inputs_.push_back(signature_of(input.name, input.type));
    return false;
  };
}

void Compiler::read(const std::filesystem::path& path) {
  require(!path.empty(), "the model's path is empty");
  std::error_code reported_by_map;
  if (is_directory(path, reported_by_map)) fail(path.string(), ": ", explain_folder(path));
  read(model_.files.map(path), path.string());
}

void Compiler::read(std::string_view bytes, const std::string& path) {
  const Progress progress("reading " + path);
  model_.allowance.add_file(bytes.size());
  std::vector<const char*> outputs;
  outputs.reserve(wanted_outputs_.size());
  for (const auto& output : wanted_outputs_) outputs.push_back(output.c_str());
  const GraftSource source{
      sizeof(GraftSource), as_abi_string(bytes), path.c_str(), {outputs.data(), outputs.size()}};
  std::vector<std::string> tried;
  try {
    for (const auto& frontend : pipeline_.frontends) {
      bool is_recognized = false;
      detail::check(frontend->recognizes(frontend->part.self, &source, &is_recognized));
      tried.emplace_back(frontend->part.name);
      if (!is_recognized) continue;
      detail::check(frontend->read(frontend->part.self, &source, model_.root));
      model_.verify();
      return model_.collect_garbage();
    }
    fail("no frontend of the pipeline recognises this as a model; tried ",
         tried.empty() ? "none" : join(tried));
  } catch (const Error& error) {
    const std::string model = path.empty() ? "the model's bytes" : path;
    if (const auto known = explain_foreign(bytes)) fail(model, ": ", *known);
    for (const auto& [file, contents] : model_.files.contents())
      if (const auto known = explain_failed_download(contents)) fail(file.string(), ": ", *known);
    fail(model, ": ", error.what());
  }
}

void Compiler::resume(const ir::Model& snapshot) {
  ir::copy_into(model_, snapshot);
  settled_.clear();
}

NamedArray Compiler::read_tensor(const std::filesystem::path& path, DType expected) {
  // A frontend learns the type from the graph's argument.
  ir::Graph* graph = ir::add_graph(model_);
  ir::add_argument(*graph, Type(expected));
  const GraftSource source{
      sizeof(GraftSource), as_abi_string(model_.files.map(path)), path.c_str(), {}};
  for (const auto& frontend : pipeline_.frontends) {
    if (!frontend->read_tensor) continue;
    ir::Value* constant = nullptr;
    if (frontend->read_tensor(frontend->part.self, &source, graph, &constant) != GRAFT_OK)
      fail(path.string(), ": ", detail::host->last_error());
    return {constant->name, owned(constant->contents)};
  }
  fail(path.string(), ": no frontend of the pipeline reads tensors");
}

std::vector<PassReport> Compiler::run_passes(const std::string& after) {
  std::span<const PassEntry> entries = pipeline_.passes;
  // A pass within a repeat last runs in the round that changes nothing.
  const auto ends_with_it = [&] {
    const auto names = names_in(entries.last(1));
    return std::ranges::contains(names, after);
  };
  while (!after.empty() && (entries.empty() || !ends_with_it())) {
    if (entries.empty())
      fail("the pipeline has no pass \"", after, '"', suggest(after, names_in(pipeline_.passes)));
    entries = entries.first(entries.size() - 1);
  }
  run_entries(entries);
  return reports_;
}

void Compiler::write(const std::filesystem::path& path) {
  const Progress progress("writing");
  model_.is_in_pass = false;
  for (const auto& frontend : pipeline_.frontends)
    if (frontend->write)
      return detail::check(frontend->write(frontend->part.self, model_.root, path.c_str()));
  fail("no frontend of the pipeline writes models; use or extend the pipeline \"export\"");
}

bool Compiler::run_entries(std::span<const PassEntry> entries) {
  bool changed = false;
  for (const PassEntry& entry : entries) {
    if (entry.pass.part) changed |= run_pass(entry.pass);
    for (int round = 1; run_entries(entry.repeat); ++round) {
      changed = true;
      if (round == most_repeats)
        fail("the repeat of ", join(names_in(entry.repeat)), " has not settled after ", round,
             " rounds");
    }
  }
  return changed;
}

bool Compiler::run_pass(const Configured<GraftPass>& pass) {
  if (settled_.contains(&pass)) return false;
  const GraftPart& part = pass.part->part;
  const auto [place, is_first] = report_places_.try_emplace(&pass, reports_.size());
  if (is_first) reports_.push_back({part.name});
  PassReport& report = reports_[place->second];

  if (observer_.before_pass) observer_.before_pass(pass);
  const auto start = std::chrono::steady_clock::now();
  model_.is_in_pass = true;
  model_.pass = part.name;
  bool has_changed = false;
  try {
    has_changed = GraftPassRun(model_, pipeline_, executors_, observer_, report).run(pass);
    if (has_changed) {
      model_.verify();
      model_.collect_garbage();
    }
    const std::span established(pass.part->establishes.items, pass.part->establishes.count);
    if (std::ranges::contains(established, std::string_view(edges_agree)))
      model_.verify_edges_agree();
  } catch (const Error& error) {
    fail("pass \"", part.name, "\": ", error.what());
  }
  report.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (has_changed) {
    settled_.clear();
  } else {
    settled_.insert(&pass);
  }
  if (observer_.after_pass) observer_.after_pass(pass, has_changed);
  return has_changed;
}

}  // namespace graft
