#include "feed.h"

#include <iostream>

#include "messages/progress.h"
#include "npy.h"
#include "npz.h"
#include "session/signature.h"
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
    : session_(session),
      arguments_(arguments),
      files_(arguments.read(session.inputs())),
      given_shapes_(arguments.shapes) {
  for (const auto& [name, array] : files_) given_shapes_[name] = array.view().shape();
  for (size_t i = 0; i < session.inputs().size(); ++i) {
    const ValueSignature& input = session.inputs()[i];
    if (files_.contains(input.name)) {
      check_input(input, files_.at(input.name).view());
    } else {
      random_.push_back(i);
    }
  }
  smallest_shapes_ = tools::choose_shapes(session, given_shapes_, Sizes{1});
  draw(smallest_shapes_, false);
}

void Feed::draw(const std::vector<Sizes>& shapes, bool has_only_bits) {
  arrays_ = tools::make_inputs(session_.inputs(), shapes, files_, arguments_.seed, has_only_bits);
  views_ = tools::views_of(arrays_);
}

Feed::FirstRun Feed::start() {
  const Progress progress("running");
  const RunOptions options = limits();
  try {
    FirstRun first = timed_run(options);
    note_random_inputs();
    return first;
  } catch (const Error& error) {
    if (random_.empty()) throw;
    std::optional<FirstRun> other = try_other_inputs(*options.deadline);
    if (other) {
      std::cerr << cat("note: the first random inputs failed: ", error.what(), '\n');
    } else {
      draw(smallest_shapes_, false);
    }
    note_random_inputs();
    if (!other) fail_with_hint(error);
    return *std::move(other);
  }
}

std::optional<Feed::FirstRun> Feed::try_other_inputs(Clock::time_point deadline) {
  const bool has_integers = std::ranges::any_of(
      random_, [&](size_t i) { return is_integer(session_.inputs()[i].dtype); });
  auto choices = tools::shapes_to_try(session_.inputs(), given_shapes_);
  std::ranges::stable_partition(choices, [&](const auto& one) { return one == smallest_shapes_; });
  for (const std::vector<Sizes>& shapes : choices) {
    if (Clock::now() >= deadline) break;
    if (shapes == smallest_shapes_ && !has_integers) continue;
    try {
      draw(shapes, true);
      return timed_run({deadline});
    } catch (const Error&) {
      continue;  // The first failure is the one to report.
    }
  }
  return std::nullopt;
}

Feed::FirstRun Feed::timed_run(const RunOptions& options) const {
  const auto start = Clock::now();
  return {session_.run(views_, options),
          std::chrono::duration<double>(Clock::now() - start).count()};
}

std::vector<Array> Feed::run(std::vector<TraceEvent>* trace) const {
  RunOptions options = limits();
  options.trace = trace;
  try {
    return session_.run(views_, options);
  } catch (const Error& error) {
    if (random_.empty()) throw;
    fail_with_hint(error);
  }
}

RunOptions Feed::limits() const {
  if (random_.empty()) return {};
  const std::chrono::duration<double> timeout(arguments_.timeout);
  return {Clock::now() + duration_cast<Clock::duration>(timeout)};
}

void Feed::note_random_inputs() const {
  for (const size_t i : random_)
    std::cerr << cat("note: input \"", session_.inputs()[i].name, "\" is a random ",
                     views_[i].dtype(), views_[i].dims(), '\n');
}

void Feed::fail_with_hint(const Error& error) const {
  std::string hint = "Random inputs do not suit every model. Try:";
  for (const size_t i : random_) {
    const ValueSignature& input = session_.inputs()[i];
    hint += cat("\n  --input ", input.name, "=FILE.npy");
    const auto varies = [](const auto& dimension) { return dimension.size < 0; };
    if (!input.shape || std::ranges::any_of(*input.shape, varies))
      hint += cat(", or sizes other than --shape ", shape_argument(input.name, views_[i]));
  }
  if (dynamic_cast<const RunStopped*>(&error))
    hint += cat("\n  more than --timeout ", arguments_.timeout);
  fail(error.what(), "\nhint: ", hint);
}

}  // namespace graft::cli
