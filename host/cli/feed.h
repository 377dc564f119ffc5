// A model's inputs as the command line gives them: from files, and random where there is none.
#pragma once

#include <graft/session.h>

namespace graft::cli {

// Wrong usage, as opposed to a failure.
class UsageError : public Error {
 public:
  using Error::Error;
};

// From a .npy file, or from a .npz file by its name. See read_npy for `raw_type`.
Array read_input(const std::filesystem::path& file, const std::string& name, DType raw_type);

struct FeedArguments {
  std::map<std::string, std::filesystem::path> files;
  std::map<std::string, Sizes> shapes;
  uint64_t seed = 0;
  double timeout = 30;  // Seconds for one run, if any input is random.

  void add_file(const std::string& argument);   // NAME=FILE, or FILE.npz
  void add_shape(const std::string& argument);  // NAME=1x3x224x224

  // The files, by the names of their inputs.
  std::map<std::string, Array> read(const std::vector<ValueSignature>& inputs) const;

  // With every input that is named here fed, though it be optional.
  SessionOptions applied_to(SessionOptions options) const;
};

class Feed {
 public:
  struct FirstRun {
    std::vector<Array> outputs;
    double seconds;
  };

  Feed(const Session& session, const FeedArguments& arguments);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;

  // Where the model refuses the smallest random inputs, this tries others. It notes those that it
  // keeps for later runs.
  FirstRun start();

  // With random inputs, a run has a deadline, and its failure says how to give real ones.
  std::vector<Array> run(std::vector<TraceEvent>* trace = nullptr) const;

 private:
  using Clock = std::chrono::steady_clock;

  void draw(const std::vector<Sizes>& shapes, bool has_only_bits);
  std::optional<FirstRun> try_other_inputs(Clock::time_point deadline);
  FirstRun timed_run(const RunOptions& options) const;
  RunOptions limits() const;
  void note_random_inputs() const;
  [[noreturn]] void fail_with_hint(const Error& error) const;

  const Session& session_;
  const FeedArguments& arguments_;
  std::map<std::string, Array> files_;
  std::map<std::string, Sizes> given_shapes_;
  std::vector<Sizes> smallest_shapes_;
  std::vector<size_t> random_;  // Indices of inputs.
  std::vector<Array> arrays_;
  std::vector<Tensor> views_;
};

}  // namespace graft::cli
