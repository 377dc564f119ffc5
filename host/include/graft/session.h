// A loaded model. Failures are graft::Error.
#pragma once

#include <graft/array.h>
#include <graft/type.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

namespace graft {

struct SessionOptions {
  std::string pipeline = "default";            // A shipped pipeline's name, or a path.
  std::vector<std::filesystem::path> plugins;  // Folders searched before all others.
  size_t threads = 0;                          // 0 is one for each core that the process may use.
  std::vector<std::string> outputs;            // Empty for the model's own.
  // The optional inputs that runs will give. The others become constants, to be folded and packed.
  std::vector<std::string> fed;
};

struct ValueSignature {
  struct Dimension {
    int64_t size = -1;  // -1 where it varies.
    std::string name;   // Of one that varies, if it has any.
  };
  std::string name;
  DType dtype = DType::undefined;
  std::optional<std::vector<Dimension>> shape;  // None where the rank varies.
};

struct NodeReport {
  std::string name;
  std::string op;
  std::string executor;           // Empty where none has been chosen.
  std::vector<std::string> from;  // The nodes in the user's file that it stands for.
  std::string why;                // From `inspect`, for a layout conversion or a transfer.
};

struct PassReport {
  std::string name;
  double seconds = 0;
  std::map<std::string, size_t> rewrites;  // By rule.
  std::vector<std::string> notes;
  bool asks_executors = false;       // What the pipeline's executors claim, group or want.
  std::set<std::string> evaluators;  // The executors with which it has computed constants.
};

struct Inspection {
  std::vector<ValueSignature> inputs;
  std::vector<ValueSignature> outputs;
  std::string text;
  std::vector<NodeReport> nodes;   // Those of subgraphs too.
  std::vector<PassReport> passes;  // One for each entry of the pipeline that ran.
};

struct TraceEvent {
  // On an executor with a queue, `kernel` is the launch and `device` the work itself.
  enum class Kind : uint8_t { inference, wait, kernel, device };
  Kind kind;
  const NodeReport* node;  // Valid until the session ends or reloads.
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::duration duration;
  size_t depth;  // How many subgraphs deep; an event includes the deeper ones within it.
};

struct RunOptions {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  std::vector<TraceEvent>* trace = nullptr;  // Where events are appended.
  std::stop_token stop;
  // Asked often, on the thread of the run. It must not throw.
  std::function<bool()> is_interrupted;
};

// The failure of a run that its options have ended. That happens between two kernels.
class RunStopped : public Error {
 public:
  using Error::Error;
};

// Any number of threads may run one session at once.
class Session {
 public:
  explicit Session(const std::filesystem::path& model, const SessionOptions& options = {});
  // With an `owner` that keeps the bytes alive, the session can always be packed and reloaded.
  static Session from_bytes(std::string_view model, const SessionOptions& options = {},
                            std::shared_ptr<const void> owner = {});

  // All that `unpack` needs to make this session on another machine: the model's files, the
  // options, the pipeline, and the plugins from outside Graft's installation. It fails if a file
  // has changed since it was loaded. A package can hold code: unpack only one that you trust.
  std::string pack() const;
  static Session unpack(std::string_view package);

  // Shares the compiled model as a copy does, but reloads on its own.
  Session clone() const;

  const std::vector<ValueSignature>& inputs() const;
  const std::vector<ValueSignature>& outputs() const;
  const std::map<std::string, std::string>& metadata() const;  // Keys: see graft/frontend.h.

  // Inputs that have a default, and that this session has made constants.
  const std::vector<ValueSignature>& optional_inputs() const;
  // A session that also takes those of `names` that are optional inputs. It is compiled on first
  // need, which fails if the model's files have changed, and lives as long as this one.
  const Session& feeding(const std::vector<std::string>& names) const;

  // Both fail with the nearest valid name.
  size_t input_index(std::string_view name) const;
  size_t output_index(std::string_view name) const;

  // Takes one tensor for each of inputs(), in order; a false one is reported as missing.
  std::vector<Array> run(std::span<const Tensor> inputs, const RunOptions& options = {}) const;

  // Compiles the model again with the pipeline and the plugins as they are now, for this session
  // and its copies. Runs in flight finish on the old code. If it fails, as when the model's files
  // have changed, the session stays as it was.
  void reload();

 private:
  struct Loaded;
  explicit Session(std::shared_ptr<Loaded> loaded) : loaded_(std::move(loaded)) {}

  std::shared_ptr<Loaded> loaded_;
};

// Compiles the model as far as the last run of the pass `after`, or else to the end.
Inspection inspect(const std::filesystem::path& model, const SessionOptions& options = {},
                   const std::string& after = {});

struct NamedArray {
  std::string name;
  Array array;
};

// Reads files that hold one tensor each, such as ONNX TensorProtos, with the pipeline's frontends.
// A file holds a sequence, an optional or a map only if the value at its place in `expected` is
// one.
std::vector<NamedArray> read_tensors(std::span<const std::filesystem::path> files,
                                     const SessionOptions& options = {},
                                     std::span<const ValueSignature> expected = {});

}  // namespace graft
