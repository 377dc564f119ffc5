#include <graft/optimize.h>

#include <sstream>

#include "compiler/compiler.h"
#include "ir/inference.h"
#include "optimize/comparison.h"
#include "session/signature.h"
#include "system/staging.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

bool is_among(const fs::path& file, std::span<const fs::path> files) {
  std::error_code missing;
  return std::ranges::any_of(
      files, [&](const fs::path& other) { return fs::equivalent(file, other, missing); });
}

// `sources` are the original's files, the model first.
void check_target(const fs::path& target, std::span<const fs::path> sources) {
  require(!target.empty(), "the result's path is empty");
  require(target.has_filename() && !fs::is_directory(target), target.string(), " is a folder");
  // A link is replaced. One such as /dev/stdout must not be, wherever it leads just now.
  const bool is_stream = is_symlink(target) && read_symlink(target).string().starts_with("/proc/");
  require(!is_stream && (!fs::exists(target) || fs::is_regular_file(target)), target.string(),
          " is not a file");
  require(!is_among(target, sources.subspan(1)), target.string(),
          " holds the model's weights; give the result another name");
}

// The name under which the model is written, and after which a writer names any further files.
// Those may replace the companions of an older result, but never an original's.
std::string name_for(const fs::path& target, std::span<const fs::path> sources) {
  std::string name = target.filename();
  const auto would_replace = [&](const fs::path& file) {
    const bool is_older_result = name == target.filename() && !is_among(target, sources);
    return file.filename().string().starts_with(name + '.') &&
           (!is_older_result || is_among(file, sources));
  };
  std::error_code missing;
  const std::vector<fs::path> files(
      fs::directory_iterator(fs::absolute(target).parent_path(), missing), {});
  for (int copy = 1; std::ranges::any_of(files, would_replace); ++copy)
    name = cat(target.stem().string(), '-', copy, target.extension().string());
  return name;
}

// A name that one input fixes is fixed in all of them.
void pin_shapes(ir::Model& model, const std::map<std::string, Sizes>& shapes) {
  if (shapes.empty()) return;
  const std::vector<ir::Value*>& arguments = model.root->arguments;
  std::vector<ValueSignature> inputs;
  inputs.reserve(arguments.size());
  for (const ir::Value* argument : arguments) inputs.push_back({argument->name});

  std::unordered_map<GraftDim, int64_t> sizes;
  for (const auto& [name, shape] : shapes) {
    ir::Value& input = *arguments[index_by_name(inputs, name, "input")];
    const Type type = (input.fallback ? *input.fallback : input).type;
    require(!is_container(type.dtype()), "input \"", name, "\" is not a tensor");
    require(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }) &&
                !(type.has_rank() && differ(type.shape(), Ints(shape))),
            "input \"", name, "\" is ", type, "; it cannot have shape ", shape);
    for (size_t axis = 0; type.has_rank() && axis < shape.size(); ++axis) {
      const Dim dim = type.shape()[axis];
      const int64_t size = sizes.try_emplace(dim.raw(), shape[axis]).first->second;
      require(size == shape[axis], "dimension ", dim, " cannot be both ", size, " and ",
              shape[axis]);
    }
    ir::set_type(input, type.with_shape(Ints(shape)));
  }
  for (ir::Value* input : arguments) {
    if (!input->type.has_rank()) continue;
    Shape shape = input->type.shape();
    for (Dim& dim : shape)
      if (sizes.contains(dim.raw())) dim = sizes.at(dim.raw());
    ir::set_type(*input, input->type.with_shape(shape));
  }
  ir::infer_all(model);
}

// Faults that a run is sure to reach.
std::vector<const ir::Node*> faulty_nodes(ir::Model& model) {
  std::vector<const ir::Node*> nodes;
  for (const ir::Node* node : model.root->sorted())
    if (!node->fault.empty() && !node->inherits_fault) nodes.push_back(node);
  return nodes;
}

// A frontend may count the nodes of its file, which need not be the graph's one for one.
std::map<std::string, size_t> census_of(const ir::Model& model) {
  std::map<std::string, size_t> counts;
  if (model.metadata.contains("census")) {
    std::istringstream lines(model.metadata.at("census"));
    std::string op;
    for (size_t count = 0; lines >> count && std::getline(lines.ignore(), op);) counts[op] = count;
    return counts;
  }
  for (ir::Graph* graph : model.graphs())
    for (const ir::Node* node : graph->sorted()) ++counts[node->op];
  return counts;
}

uintmax_t total_size(const std::vector<fs::path>& files) {
  uintmax_t bytes = 0;
  for (const fs::path& file : files) bytes += fs::file_size(file);
  return bytes;
}

OptimizeReport optimize_or_throw(const fs::path& model, const fs::path& output,
                                 const OptimizeOptions& options) {
  OptimizeReport report;
  auto compiler = std::make_unique<Compiler>(options.session, Compiler::Keep::all_inputs);
  compiler->read(model);
  std::vector<fs::path> sources;
  for (const FileStamp& file : compiler->model().files.stamps())
    if (!is_among(file.path(), sources)) sources.push_back(file.path());
  check_target(output, sources);
  report.before = {census_of(compiler->model()), total_size(sources)};
  for (const auto& [name, array] : options.inputs) {
    const auto inputs = Signature(*compiler->model().root).inputs;
    check_input(inputs[index_by_name(inputs, name, "input")], array.view());
  }

  const auto faulty = faulty_nodes(compiler->model());
  pin_shapes(compiler->model(), options.shapes);
  for (const ir::Node* node : faulty_nodes(compiler->model()))
    require(std::ranges::contains(faulty, node), "with these shapes, ", node->describe(), ": ",
            node->fault);
  compiler->run_passes();

  const Staging staging(output);
  const fs::path draft = staging.folder() / name_for(output, sources);
  compiler->write(draft);
  report.after.ops = census_of(compiler->model());
  compiler.reset();

  report.why_not_compared = options.verify ? "" : "that was not asked for";
  if (options.verify) compare_models(model, draft, options, report);
  report.written = staging.commit(draft);
  report.after.bytes = total_size(report.written);
  return report;
}

}  // namespace

OptimizeReport optimize(const fs::path& model, const fs::path& output,
                        const OptimizeOptions& options) {
  try {
    return optimize_or_throw(model, output, options);
  } catch (const fs::filesystem_error& error) {
    fail(error.what());
  }
}

}  // namespace graft
