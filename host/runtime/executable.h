// A compiled graph that any number of threads can run.
#pragma once

#include <mutex>

#include "runtime/frame.h"

namespace graft {

class Executable {
 public:
  // The graph and the executors must outlive it.
  Executable(ir::Graph& graph, const Executors& executors, size_t threads);

  std::vector<Array> run(const GraftTensor* const* arguments, const RunOptions& options) const;

 private:
  struct Runner {
    Runner(const Program& program, const Threads& threads)
        : state{threads}, frame(program, state) {}

    RunState state;
    Frame frame;
  };

  std::unique_ptr<Runner> take_runner() const;

  const ir::Graph& graph_;
  Threads threads_;
  Program program_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Runner>> idle_;  // As many as have run at once.
};

}  // namespace graft
