#include <cctype>
#include <set>

#include "commands.h"
#include "files.h"
#include "npy.h"

namespace graft::cli {
namespace {

// Outputs are named by the model's author: one may be "../x", or differ from another only in case.
class FileNamer {
 public:
  std::string stem_for(const std::string& name) {
    constexpr size_t longest = 100;
    std::string safe = name.empty() ? "output" : name.substr(0, longest);
    for (char& letter : safe)
      if (!std::isalnum(static_cast<unsigned char>(letter)) && letter != '-') letter = '_';

    std::string stem = safe;
    for (int copy = 2; !taken_.insert(lower_case(stem)).second; ++copy) stem = cat(safe, '-', copy);
    return stem;
  }

 private:
  static std::string lower_case(std::string text) {
    for (char& letter : text) letter = static_cast<char>(std::tolower(letter));
    return text;
  }

  std::set<std::string> taken_;
};

// A sequence or an optional becomes a folder of numbered files, and a map one of keys and values.
std::filesystem::path write_value(std::filesystem::path path, Tensor tensor) {
  if (!is_container(tensor.dtype())) path += ".npy";
  // The model chose the name, so a link that has it must not be followed.
  if (is_symlink(path) || is_other(path)) remove(path);
  if (!is_container(tensor.dtype())) {
    write_npy(path, tensor);
    return path;
  }
  make_folder(path);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const std::string name = !is_map(tensor.dtype()) ? cat(i) : i == 0 ? "keys" : "values";
    write_value(path / name, Tensor(tensor.data<GraftTensor>() + i));
  }
  // Those of an earlier, longer result would pass for this one's.
  for (int64_t i = tensor.count(); remove(path / cat(i, ".npy"));) ++i;
  return path;
}

}  // namespace

RunReport run(const std::filesystem::path& model, const SessionOptions& options,
              const FeedArguments& feed_arguments, const std::filesystem::path& output_folder) {
  const Session session(model, feed_arguments.applied_to(options));
  Feed feed(session, feed_arguments);
  if (!output_folder.empty()) make_folder(output_folder);

  const std::vector<Array> arrays = feed.start().outputs;

  RunReport report;
  FileNamer namer;
  for (size_t i = 0; i < arrays.size(); ++i) {
    auto& output = report.outputs.emplace_back(session.outputs()[i].name, arrays[i]);
    if (!output_folder.empty())
      output.file = write_value(output_folder / namer.stem_for(output.name), output.array.view());
  }
  return report;
}

OptimizeReport opt(const std::filesystem::path& model, const std::filesystem::path& output,
                   const SessionOptions& options, const FeedArguments& feed_arguments,
                   bool verify) {
  OptimizeOptions settings{options, feed_arguments.shapes, verify,
                           {},      feed_arguments.seed,   feed_arguments.timeout};
  for (const auto& [name, file] : feed_arguments.files)
    settings.inputs[name] = read_input(file, name, DType::undefined);
  return optimize(model, output, settings);
}

}  // namespace graft::cli
