#include "feed.h"

#include <iostream>

#include "npy.h"
#include "npz.h"
#include "signature.h"
#include "tools/random_inputs.h"

namespace graft::cli {
namespace {

template <class Value>
void add_once(std::map<std::string, Value>& values, const char* option, const std::string& name,
              const Value& value) {
  if (!values.emplace(name, value).second)
    throw UsageError(cat(option, " names \"", name, "\" twice"));
}

std::string shape_argument(const std::string& name, Tensor tensor) {
  return cat(name, '=', join(tensor.dims(), "x"));
}

}  // namespace

Array read_input(const std::filesystem::path& file, const std::string& name, DType raw_type) {
  return file.extension() == ".npz" ? read_npz(file, name, raw_type) : read_npy(file, raw_type);
}

void FeedArguments::add_file(const std::string& argument) {
  const size_t equals = argument.find('=');
  const std::filesystem::path whole(argument);
  if (whole.extension() == ".npz" && (equals == std::string::npos || exists(whole))) {
    for (const std::string& name : names_in_npz(whole)) add_once(files, "--input", name, whole);
    return;
  }
  if (equals == std::string::npos || equals + 1 == argument.size())
    throw UsageError(cat("--input takes NAME=FILE.npy or FILE.npz, not \"", argument, '"'));
  add_once(files, "--input", argument.substr(0, equals),
           std::filesystem::path(argument.substr(equals + 1)));
}

void FeedArguments::add_shape(const std::string& argument) {
  const size_t equals = argument.rfind('=');
  const auto shape = equals == std::string::npos
                         ? std::nullopt
                         : parse_sizes(std::string_view(argument).substr(equals + 1), 'x');
  if (!shape) throw UsageError(cat("--shape takes NAME=1x3x224x224, not \"", argument, '"'));
  add_once(shapes, "--shape", argument.substr(0, equals), *shape);
}

std::map<std::string, Array> FeedArguments::read(const std::vector<ValueSignature>& inputs) const {
  std::map<std::string, Array> arrays;
  for (const auto& [name, file] : files) {
    arrays[name] = read_input(file, name, inputs[index_by_name(inputs, name, "input")].dtype);
    if (shapes.contains(name))
      throw UsageError(cat("input \"", name, "\" has both --input and --shape"));
  }
  return arrays;
}

SessionOptions FeedArguments::applied_to(SessionOptions options) const {
  for (const auto& [name, file] : files) options.fed.push_back(name);
  for (const auto& [name, shape] : shapes) options.fed.push_back(name);
  return options;
}

Feed::Feed(const Session& session, const FeedArguments& arguments)
    : session_(session), timeout_(arguments.timeout) {
  tools::InputShapes given = arguments.shapes;
  const std::map<std::string, Array> files = arguments.read(session.inputs());
  for (const auto& [name, array] : files) given[name] = array.view().shape();
  const std::vector<Sizes> shapes = tools::choose_shapes(session, given, std::array<int64_t, 1>{1});
  arrays_ = tools::make_inputs(session.inputs(), shapes, files, arguments.seed, false);
  for (size_t i = 0; i < arrays_.size(); ++i) {
    const ValueSignature& input = session.inputs()[i];
    if (files.contains(input.name)) continue;
    random_.push_back(i);
    std::cerr << cat("note: input \"", input.name, "\" is a random ", input.dtype,
                     arrays_[i].view().dims(), '\n');
  }
  views_ = tools::views_of(arrays_);
}

std::vector<Array> Feed::run(std::vector<TraceEvent>* trace) const {
  using Clock = std::chrono::steady_clock;
  if (random_.empty()) return session_.run(views_, {.trace = trace});

  const auto deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(timeout_);
  try {
    return session_.run(views_, {deadline, trace});
  } catch (const Error& error) {
    std::string hint = "Random inputs do not suit every model. Try:";
    for (const size_t i : random_) {
      const ValueSignature& input = session_.inputs()[i];
      hint += cat("\n  --input ", input.name, "=FILE.npy");
      const auto varies = [](const auto& dimension) { return dimension.size < 0; };
      if (!input.shape || std::any_of(input.shape->begin(), input.shape->end(), varies))
        hint += cat(", or sizes other than --shape ", shape_argument(input.name, views_[i]));
    }
    if (Clock::now() >= deadline) hint += cat("\n  more than --timeout ", timeout_.count());
    fail(error.what(), "\nhint: ", hint);
  }
}

}  // namespace graft::cli
