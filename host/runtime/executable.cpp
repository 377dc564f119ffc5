#include "runtime/executable.h"

namespace graft {

Executable::Executable(ir::Graph& graph, const Executors& executors, size_t threads)
    : graph_(graph), threads_(threads), program_(compile_program(graph, executors, threads_)) {
  graph.model->close_files();
}

std::unique_ptr<Executable::Runner> Executable::take_runner() const {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return std::make_unique<Runner>(program_, threads_);
  auto runner = std::move(idle_.back());
  idle_.pop_back();
  return runner;
}

std::vector<Array> Executable::run(const GraftTensor* const* arguments,
                                   const RunOptions& options) const {
  // A run that fails takes its runner with it, so that no half-made state reaches the next.
  auto runner = take_runner();
  runner->state.trace = options.trace;
  ++runner->state.number;
  runner->frame.take_back_results();
  try {
    runner->state.stop_checks.start(options);
    runner->frame.run(arguments);
    runner->frame.finish_queues();
  } catch (const Error& error) {
    runner->state.queues.drain();
    if (runner->state.stop_checks.has_stopped()) throw RunStopped(error.what());
    throw;
  } catch (...) {
    runner->state.queues.drain();
    throw;
  }

  std::vector<Array> results;
  results.reserve(program_.results.size());
  for (size_t i = 0; i < program_.results.size(); ++i) {
    require(!Tensor(&runner->frame.tensors[program_.results[i]]).is_dead(), "output \"",
            graph_.result_names[i], "\" lies on a branch that these inputs do not take");
    results.push_back(runner->frame.take_result(i));
  }
  runner->state.lasting_memory.clear();
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(runner));
  return results;
}

}  // namespace graft
