// A case is a folder with a model and test_data_set_N/{input,output}_K.pb, or .npy.
#include "commands.h"
#include "messages/progress.h"
#include "npy.h"
#include "tools/compare.h"

namespace graft::cli {
namespace {

namespace fs = std::filesystem;

// Shorter names come first, so that input_10 follows input_9.
std::vector<fs::path> numbered_entries(const fs::path& folder, std::string_view prefix,
                                       std::string_view extension = "") {
  std::vector<fs::path> paths;
  for (const fs::path& path : fs::directory_iterator(folder))
    if (path.filename().string().starts_with(prefix) && path.extension() == extension)
      paths.push_back(path);
  std::sort(paths.begin(), paths.end(), [](const fs::path& a, const fs::path& b) {
    return std::pair(a.native().size(), a) < std::pair(b.native().size(), b);
  });
  return paths;
}

std::vector<fs::path> data_sets_in(const fs::path& folder) {
  return numbered_entries(folder, "test_data_set_");
}

void find_cases(const fs::path& folder, std::vector<fs::path>& cases) {
  if (fs::exists(folder / "model.onnx") || !data_sets_in(folder).empty()) {
    cases.push_back(folder);
    return;
  }
  std::vector<fs::path> children(fs::directory_iterator(folder), {});
  std::sort(children.begin(), children.end());
  for (const fs::path& child : children)
    if (fs::is_directory(child)) find_cases(child, cases);
}

// One tensor for each of `values`, false where the files have none. They are matched by name if
// all of them have a valid one, and else by position.
std::vector<Tensor> match(const std::vector<NamedArray>& tensors,
                          const std::vector<ValueSignature>& values, const char* role) {
  require(tensors.size() <= values.size(), "there are ", tensors.size(), ' ', role,
          " files; the model has ", values.size(), ' ', role, 's');
  std::vector<Tensor> matched(values.size());
  size_t named = 0;
  for (const NamedArray& tensor : tensors) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (matched[i] || values[i].name != tensor.name) continue;
      matched[i] = tensor.array.view();
      ++named;
      break;
    }
  }
  if (named == tensors.size()) return matched;
  for (size_t i = 0; i < values.size(); ++i)
    matched[i] = i < tensors.size() ? tensors[i].array.view() : Tensor();
  return matched;
}

std::vector<NamedArray> read_files(const fs::path& folder, std::string_view prefix,
                                   const SessionOptions& options,
                                   const std::vector<ValueSignature>& values) {
  auto arrays = read_tensors(numbered_entries(folder, prefix, ".pb"), options, values);
  for (const fs::path& file : numbered_entries(folder, prefix, ".npy")) {
    const bool is_spare = arrays.size() >= values.size();
    arrays.push_back(
        {"", read_npy(file, is_spare ? DType::undefined : values[arrays.size()].dtype)});
  }
  return arrays;
}

void check_data_set(const Session& loaded, const fs::path& folder, const SessionOptions& options) {
  const auto inputs = read_files(folder, "input_", options, loaded.inputs());
  const auto outputs = read_files(folder, "output_", options, loaded.outputs());
  require(!outputs.empty(), "there is no output_0.pb to compare with");
  std::vector<std::string> names;
  names.reserve(inputs.size());
  for (const NamedArray& input : inputs) names.push_back(input.name);
  const Session& session = loaded.feeding(names);
  const std::vector<Tensor> expected = match(outputs, session.outputs(), "output");

  const std::vector<Array> actual = session.run(match(inputs, session.inputs(), "input"));

  for (size_t i = 0; i < actual.size(); ++i) {
    if (!expected[i]) continue;
    if (const auto found = tools::difference(actual[i].view(), expected[i]))
      fail("output \"", session.outputs()[i].name, "\" ", *found);
  }
}

// A GraphDef names no outputs, so those to fetch are the ones that the case expects.
Session load_case(const fs::path& folder, SessionOptions options) {
  if (fs::exists(folder / "model.graft")) return Session(folder / "model.graft", options);
  if (!fs::exists(folder / "model.pb") || fs::exists(folder / "model.onnx"))
    return Session(folder / "model.onnx", options);
  for (const fs::path& data_set : data_sets_in(folder)) {
    for (const auto& output : read_tensors(numbered_entries(data_set, "output_", ".pb"), options))
      if (!output.name.empty() && !std::ranges::contains(options.outputs, output.name))
        options.outputs.push_back(output.name);
  }
  return Session(folder / "model.pb", options);
}

std::optional<std::string> failure_of(const fs::path& folder, const SessionOptions& options) {
  std::string place;
  try {
    const Session session = load_case(folder, options);
    const std::vector<fs::path> data_sets = data_sets_in(folder);
    require(!data_sets.empty(), "there is no test_data_set_0");
    for (const fs::path& data_set : data_sets) {
      place = data_set.filename().string() + ": ";
      check_data_set(session, data_set, options);
    }
    return std::nullopt;
  } catch (const std::exception& error) {
    return place + error.what();
  }
}

}  // namespace

TestReport test(const std::vector<fs::path>& folders, const SessionOptions& options,
                const std::function<void(const TestReport::Case&)>& on_case) {
  std::vector<fs::path> cases;
  for (const fs::path& folder : folders) {
    require(fs::is_directory(folder), folder.string(), " is no folder");
    const size_t before = cases.size();
    find_cases(folder, cases);
    require(cases.size() > before, folder.string(),
            " holds nothing to run; a case is a folder with model.onnx or model.pb, and "
            "test_data_set_0");
  }

  TestReport report;
  Progress progress("case", cases.size());
  for (const fs::path& folder : cases) {
    progress.begin_step();
    const auto& result = report.cases.emplace_back(folder, failure_of(folder, options));
    ++(result.failure ? report.failed : report.passed);
    on_case(result);
  }
  return report;
}

}  // namespace graft::cli
